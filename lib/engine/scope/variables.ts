import { IchorError } from '../../common/errors.ts';
import { asList, containsUnknown, UNKNOWN, type Vars } from '../../common/values.ts';
import type { Play } from '../../playbook/types.ts';
import { findVarsFile } from '../../playbook/vars-folder.ts';
import { createScope } from '../../template/index.ts';
import { HostNames, type Layer, LazyMapping, type LookupEnvironment, type Scope } from '../../template/types.ts';
import { type Frame, inPlayOrder, playFrame } from '../model/frame.ts';
import type { RunOptions } from '../model/options.ts';
import type { LazyResults, PlayProgress, Run, RunVariables } from '../model/run.ts';
import type { Gather } from './facts.ts';
import { FactStore } from './facts.ts';
import type { MagicOptions } from './magic.ts';
import { connectionMagic, playMagic, runMagic } from './magic.ts';

const written = (values: Vars): Layer => ({ values, templated: true });
const given = (values: Vars): Layer => ({ values, templated: false });

type VariableOptions = MagicOptions & Pick<RunOptions, 'playbook' | 'files' | 'extraVars' | 'overrides' | 'prompted'>;

/** Puts a host's variables in Ansible's order of precedence. */
export class VariableStore implements RunVariables {
  readonly provided: Vars = {};
  readonly gathered: FactStore;
  progress: PlayProgress = { all: [], active: () => [], batch: () => [], members: [] };
  readonly #facts = new Map<string, Vars>();
  readonly #included = new Map<string, Vars>();
  readonly #hostvarsOfFrames = new WeakMap<Frame, LazyMapping>();
  readonly #groups = new LazyMapping(
    () => Object.keys(this.options.inventory.groups()),
    (name) => {
      const groups = this.options.inventory.groups();
      return Object.hasOwn(groups, name) ? new HostNames(() => groups[name] ?? []) : undefined;
    },
  );

  constructor(
    private readonly options: VariableOptions,
    private readonly lookups: (frame: Frame) => LookupEnvironment,
    private readonly rehearsal?: Run['rehearsal'],
    gather?: Gather,
  ) {
    this.gathered = new FactStore(gather);
  }

  learners(): string[] {
    return [...new Set([...this.#facts.keys(), ...this.#included.keys()])];
  }

  inherit(other: RunVariables): void {
    Object.assign(this.provided, other.provided);
    this.gathered.inherit(other.gathered);
    for (const host of other.learners()) {
      Object.assign(this.facts(host), other.facts(host));
      Object.assign(this.included(host), other.included(host));
    }
  }

  facts(host: string): Vars {
    return entryOf(this.#facts, host);
  }

  included(host: string): Vars {
    return entryOf(this.#included, host);
  }

  scope(host: string | undefined, frame: Frame, lazyResults?: LazyResults): Scope {
    const { play } = frame;
    const roles = [...play.roles, ...frame.roles];
    const lookups = this.lookups(frame);
    const below = [
      ...(host === undefined
        ? []
        : [given({ ...play.settings?.vars, ansible_host: host }), written(connectionMagic(host, frame))]),
      ...roles.map((role) => written(role.defaults)),
      ...(host === undefined ? [] : [written(this.options.inventory.variables(host, play.directory))]),
    ];
    const lower = [
      ...below,
      ...(host === undefined ? [] : this.gathered.layers(host, below, frame)),
      written(play.keywords.vars ?? {}),
      ...(play.prompts.length > 0 ? [this.#prompted(play)] : []),
    ];
    const upper = [
      ...roles.map((role) => written(role.vars)),
      ...frame.vars.map(written),
      ...(host === undefined ? [] : this.#learned(host, lazyResults)),
      ...frame.params,
      ...this.#highest(host, frame),
      given({ hostvars: this.#hostvars(frame, lazyResults), ...playMagic(frame, this.progress) }),
    ];
    for (const alternatives of play.varsFiles) {
      const values = this.#varsFile(
        alternatives,
        play,
        createScope([...lower, ...upper], lookups),
        host === undefined || frame.gathers === true,
      );
      lower.push(written(values));
    }
    return createScope([...lower, ...upper], lookups);
  }

  playHosts(play: Play): string[] {
    return inPlayOrder(play, this.matchedHosts(play));
  }

  matchedHosts(play: Play): string[] {
    const patterns = this.scope(undefined, playFrame(play)).render(play.hosts);
    if (containsUnknown(patterns)) return [];
    return [...this.options.inventory.match(asList(patterns).flat().join(','))];
  }

  #learned(host: string, lazyResults: LazyResults | undefined): Layer[] {
    return [written(this.included(host)), given(lazyResults?.(host) ?? {}), given(this.#watched(this.facts(host)))];
  }

  /** A rehearsal's results may differ from the run's, so it notes when one is read. */
  #watched(facts: Vars): Vars {
    const { rehearsal } = this;
    if (!rehearsal) return facts;
    return new Proxy(facts, {
      get(target, name) {
        if (name in target) rehearsal.guesses += 1;
        return Reflect.get(target, name);
      },
    });
  }

  /** A command that runs no task asks nothing, and takes the defaults. */
  #prompted({ prompts }: Play): Layer {
    const { playbook, prompted } = this.options;
    const answers = prompted?.[playbook.plays.findIndex((play) => play.prompts === prompts)];
    return answers
      ? given(answers)
      : written(Object.fromEntries(prompts.map((prompt) => [prompt.name, prompt.default])));
  }

  #highest(host: string | undefined, frame: Frame): Layer[] {
    const { extraVars, overrides } = this.options;
    const magic = Object.assign(runMagic(this.options, frame, host), {
      groups: this.#groups,
      ansible_facts: host === undefined ? {} : this.gathered.namespace(host, frame),
    });
    // What a playbook keeps out of a dry run can be neither planned nor ruled out.
    const unsure = this.rehearsal && { ansible_check_mode: UNKNOWN };
    return [written(extraVars), given(overrides), given(this.provided), given(Object.assign(magic, unsure))];
  }

  /** Each host's entry renders in that host's own scope, without the play's variables. */
  #hostvars(frame: Frame, lazyResults: LazyResults | undefined): LazyMapping {
    const { inventory } = this.options;
    const shared = lazyResults ? undefined : this.#hostvarsOfFrames.get(frame);
    if (shared) return shared;
    // By the host's variables, which add_host replaces.
    const entries = new WeakMap<Vars, LazyMapping>();
    const hostvars: LazyMapping = new LazyMapping(
      () => inventory.groups().all ?? [],
      (host) => {
        if (!inventory.has(host) && host !== 'localhost') return undefined;
        const variables = inventory.variables(host, frame.play.directory);
        const known = entries.get(variables);
        if (known) return known;
        const layers = [
          written(variables),
          ...this.gathered.layers(host, [written(variables)], frame),
          ...this.#learned(host, lazyResults),
          ...this.#highest(host, frame),
          given({ hostvars }),
        ];
        const all = createScope(layers, this.lookups(frame)).asMapping();
        const entry = new LazyMapping(() => all.keys().filter((name) => name !== 'hostvars'), all.get);
        entries.set(variables, entry);
        return entry;
      },
    );
    if (!lazyResults) this.#hostvarsOfFrames.set(frame, hostvars);
    return hostvars;
  }

  #varsFile(alternatives: string[], play: Play, scope: Scope, isEarly: boolean): Vars {
    try {
      const names = alternatives.map((name) => String(scope.render(name)));
      const path = findVarsFile(play.directory, names);
      if (path !== undefined) return this.options.files.readVars(path);
      throw new IchorError(`vars_files: ${names.join(' or ')} does not exist`, {
        hint: `Relative paths start at ${play.directory}.`,
        position: play.position,
      });
    } catch (error) {
      // The name may need a host's variables or facts, which the play's own keywords and the gathering do without.
      if (isEarly && alternatives.some((name) => name.includes('{{'))) return {};
      throw error;
    }
  }
}

function entryOf(store: Map<string, Vars>, host: string): Vars {
  const entry: Vars = store.get(host) ?? Object.create(null);
  store.set(host, entry);
  return entry;
}
