// Hosts' facts, which are gathered when something first reads one, or is about to change the host.

import type { Vars } from '../../common/values.ts';
import { remember } from '../../common/values.ts';
import type { Step } from '../../playbook/types.ts';
import { type Layer, LazyMapping } from '../../template/types.ts';
import { FACT_PREFIX, isFactVariable, isLeftToAnsible } from '../model/fact-names.ts';
import type { Frame } from '../model/frame.ts';
import { ObservationNeeded } from '../model/invocation.ts';
import type { Facts, FactsDue } from '../model/run.ts';

/** Runs the task that gathers a host's facts, or Ansible's own in its place. Throws if it fails. */
export type Gather = (host: string, due: FactsDue, theirs: boolean, observing: readonly string[]) => Promise<void>;

interface HostFacts {
  /** By their names as variables. */
  known: Vars;
  /** How they were last asked for, and whether that is still to be done. */
  asked?: FactsDue;
  isDue: boolean;
  hasTheirs: boolean;
  gathering?: Promise<void>;
  /** What has been tried in vain, and can be done without. */
  givenUp: Set<string>;
}

const noFacts = (): HostFacts => ({ known: Object.create(null), isDue: false, hasTheirs: false, givenUp: new Set() });

/** As in Ansible, `ansible_local` alone keeps its prefix. */
const shortName = (variable: string): string => variable.replace(/^ansible_(?!local$)/, '');

export class FactStore implements Facts {
  readonly #hosts = new Map<string, HostFacts>();

  constructor(private readonly gather?: Gather) {}

  expect(host: string, asked: FactsDue): void {
    const { known } = this.#of(host);
    if (asked.frame.play.settings?.gathering === 'smart' && known.module_setup) return;
    this.#hosts.set(host, { ...noFacts(), known, asked, isDue: true });
  }

  add(host: string, facts: Vars, by: Step): void {
    const own = this.#of(host);
    Object.assign(own.known, facts);
    if (by === own.asked?.step) own.isDue = false;
  }

  clear(host: string): void {
    this.#hosts.set(host, noFacts());
  }

  inherit(other: Facts): void {
    if (!(other instanceof FactStore)) return;
    for (const [host, { known, asked, isDue }] of other.#hosts)
      this.#hosts.set(host, { ...noFacts(), known: { ...known }, asked, isDue });
  }

  async keep(host: string, occasion: string): Promise<void> {
    const own = this.#hosts.get(host);
    if (own?.isDue && !own.givenUp.has(occasion))
      await this.#gather(host, false, []).catch(() => own.givenUp.add(occasion));
  }

  /** The facts as variables. `lower` is what they outrank, and stands in for them if the host cannot be asked. */
  layers(host: string, lower: readonly Layer[], frame: Frame): Layer[] {
    if (!this.#hosts.has(host)) return [];
    const demand = (name: string | symbol): void => {
      if (typeof name !== 'string' || !isFactVariable(name)) return;
      this.#demand(
        host,
        frame,
        name,
        lower.some(({ values }) => Object.hasOwn(values, name)),
      );
    };
    const values = new Proxy(this.#of(host).known, {
      getOwnPropertyDescriptor(known, name) {
        demand(name);
        return Reflect.getOwnPropertyDescriptor(known, name);
      },
    });
    return [{ values, templated: false }];
  }

  /** `ansible_facts`. */
  namespace(host: string, frame: Frame): LazyMapping {
    const read = (name = ''): Vars => {
      this.#demand(host, frame, FACT_PREFIX + name, false);
      return this.#hosts.get(host)?.known ?? {};
    };
    return new LazyMapping(
      () => [...new Set(Object.keys(read()).map(shortName))],
      (name) => Object.entries(read(name)).findLast(([variable]) => shortName(variable) === name)?.[1],
    );
  }

  #of(host: string): HostFacts {
    return remember(this.#hosts, host, noFacts);
  }

  /** Abandons the template if the fact must be gathered first. */
  #demand(host: string, { gathers }: Frame, variable: string, hasStandIn: boolean): void {
    const own = this.#hosts.get(host);
    // What a gathering itself reads, such as `become`, does without.
    if (!own?.asked || gathers || own.givenUp.has(variable)) return;
    const isLacking = (): boolean =>
      isLeftToAnsible(shortName(variable)) &&
      !own.hasTheirs &&
      own.known.module_setup === true &&
      !(variable in own.known);
    if (!own.isDue && !isLacking()) return;
    const theirs = !own.isDue;
    throw new ObservationNeeded(`${variable} of ${host}`, (observing) =>
      this.#gather(host, theirs, observing).catch((error: unknown) => {
        if (!hasStandIn) throw error;
        own.givenUp.add(variable);
      }),
    );
  }

  #gather(host: string, theirs: boolean, observing: readonly string[]): Promise<void> {
    const own = this.#of(host);
    const work = async (): Promise<void> => {
      // Ansible's only fill the gaps, since they are gathered later.
      const earlier = theirs && { ...own.known };
      if (own.asked) await this.gather?.(host, own.asked, theirs, observing);
      Object.assign(own.known, earlier);
      Object.assign(own, { isDue: false, hasTheirs: theirs });
    };
    own.gathering ??= work().finally(() => {
      own.gathering = undefined;
    });
    return own.gathering;
  }
}
