import { IchorError, type Problem, problemsOf } from '../../common/errors.ts';
import { isMapping, someLeaf, UNKNOWN } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import type { Condition, Play } from '../../playbook/types.ts';
import { VaultError } from '../../playbook/vault.ts';
import { type LookupEnvironment, OMIT, type Scope } from '../../template/types.ts';
import { mentionsFacts } from '../model/fact-names.ts';
import type { Frame, FramedStep } from '../model/frame.ts';
import type { Outline } from '../model/outline.ts';
import { allSteps } from '../outline/outline.ts';
import { type Origin, originsOf } from '../scope/origin.ts';
import type { ParamProblem } from '../scope/param-errors.ts';
import { VariableStore } from '../scope/variables.ts';
import { factNames } from './defined.ts';
import type { Definitions, Subject } from './subject.ts';
import type { WrittenVariables } from './written-variables.ts';

/** What reaches outside, differs each time, or hangs on how the run is started and how it goes. */
const VOLATILE = new RegExp(
  [
    /\b(lookup|query|q)\s*\((?!\s*['"](ansible\.builtin\.)?(vars|varnames)['"])/,
    /\bis\s+(not\s+)?(exists|file|directory|link)\b/,
    /\b(now|random|shuffle|realpath|fileglob|expanduser|expandvars)\b/,
    // Reading every host's variables for every host would take longer than the check is worth.
    /\bhostvars\b/,
    /\b(play_hosts|ansible_(play_\w+|check_mode|diff_mode|verbosity|forks|failed_\w+))\b/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

const mayVary = (text: string): boolean => VOLATILE.test(text) || mentionsFacts(text);
const isVolatile = (leaf: unknown): boolean => isTemplate(leaf) && mayVary(leaf);

function refuse(): never {
  throw new IchorError('not known before the run');
}

/** The names whose values may be other at run time than they are now. */
function unsettledNames(outline: Outline, definitions: Definitions, { byName }: WrittenVariables): string[] {
  const learned = allSteps(outline).flatMap((framed) => {
    const { step } = framed;
    if (step.kind !== 'task') return [];
    const facts = factNames(framed, definitions) ?? [];
    return step.register === undefined ? facts : [...facts, step.register];
  });
  const exposed = outline.plays.flatMap((play) => play.exposed.flatMap((role) => [role.defaults, role.vars]));
  const volatile = [...byName].filter(([, values]) => [...values.keys()].some((value) => someLeaf(value, isVolatile)));
  const prompted = outline.plays.flatMap(({ play }) => play.prompts.map(({ name }) => name));
  return [...learned, ...prompted, ...exposed.flatMap(Object.keys), ...volatile.map(([name]) => name)];
}

/** Renders ahead of the run. Whatever cannot be known for certain by then comes out as UNKNOWN. */
export class Preview {
  /** Vault values that were needed and could not be decrypted. */
  readonly problems: Problem[] = [];
  readonly #store: VariableStore;

  constructor(
    private readonly subject: Subject,
    outline: Outline,
    definitions: Definitions,
    variables: WrittenVariables,
  ) {
    const overrides = Object.fromEntries(
      unsettledNames(outline, definitions, variables).map((name) => [name, UNKNOWN]),
    );
    const lookups: LookupEnvironment = {
      searchPath: [],
      env: {},
      readText: refuse,
      runShell: refuse,
      matchHosts: refuse,
    };
    const options = { ...subject, overrides, check: false, diff: false, verbosity: 0, forks: 1 };
    this.#store = new VariableStore(options, () => lookups);
  }

  scope(host: string, frame: Frame): Scope | undefined {
    try {
      return this.#store.scope(host, frame);
    } catch {
      // A vars file is at fault, which is reported where vars files are read.
      return undefined;
    }
  }

  /** Undefined if the play's pattern is not known yet. */
  hosts(play: Play): string[] | undefined {
    if (someLeaf(play.hosts, isVolatile)) return undefined;
    const templated = someLeaf(play.hosts, isTemplate);
    try {
      const hosts = this.#store.playHosts(play);
      return templated && hosts.length === 0 ? undefined : hosts;
    } catch {
      return undefined;
    }
  }

  /** Renders each part by itself, so that one that is unknown leaves the others known. */
  render(scope: Scope, value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.render(scope, item)).filter((item) => item !== OMIT);
    if (!isMapping(value)) return isVolatile(value) ? UNKNOWN : this.#attempt(() => scope.render(value));
    const entries = Object.entries(value).map(([key, item]) => [key, this.render(scope, item)]);
    return Object.fromEntries(entries.filter(([, item]) => item !== OMIT));
  }

  variable(scope: Scope, name: string): unknown {
    return this.#attempt(() => scope.get(name));
  }

  certainlyHolds(scope: Scope, conditions: readonly Condition[]): boolean {
    return conditions.every((test) => !mayVary(String(test)) && this.#attempt(() => scope.test(test)) === true);
  }

  originsOf(found: ParamProblem, framed: FramedStep, host: string, fallbacks: string[]): Origin[] {
    const scope = this.scope(host, framed.frame);
    const render = (value: unknown): unknown => (scope ? this.render(scope, value) : value);
    return originsOf(found, { ...framed, host }, this.subject, { fallbacks, render });
  }

  #attempt(read: () => unknown): unknown {
    try {
      return read();
    } catch (error) {
      if (error instanceof VaultError) this.problems.push(...problemsOf(error));
      return UNKNOWN;
    }
  }
}
