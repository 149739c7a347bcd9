import { relative } from 'node:path';
import type { Problem } from '../../common/errors.ts';
import { isMapping, mapLeaves, someLeaf, UNKNOWN, type Vars } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { positionIn } from '../../playbook/positions.ts';
import type { TaskStep } from '../../playbook/types.ts';
import { Computed, type Scope } from '../../template/types.ts';
import type { Definition } from '../contract/task.ts';
import { type Frame, type Site, withParams } from '../frame.ts';
import { type ParamProblem, valueAt } from '../param-problems.ts';
import { isStartTask, tagsSelect } from '../selection.ts';
import { type Outline, type OutlineSite, problemKey, type Subject } from './outline.ts';
import { asProblem, certainProblems, writtenParams } from './params.ts';
import type { Preview } from './preview.ts';
import { hostsWithinLimit } from './selection.ts';
import { namesIn } from './written-variables.ts';

/** The items of one loop that are checked for each host. */
const MAX_ITEMS = 50;

/** After such a step any variable may be other than it seems. */
function changesVariables({ step, opaque }: OutlineSite): boolean {
  if (step.kind !== 'task') return opaque === true;
  if (step.module === 'set_fact') return !isMapping(step.args) || Object.keys(step.args).some(isTemplate);
  return step.module === 'include_vars' || step.module === 'add_host';
}

/** Whether the run would reach the step and stop if it failed, `when` aside. */
function isInEarnest({ selection }: Subject, site: OutlineSite): boolean {
  if (site.contingent || site.frame.keywords.ignoreErrors || site.frame.keywords.noLog) return false;
  return tagsSelect(selection, site) && site.includes.every((each) => !each.step.loop && tagsSelect(selection, each));
}

/** One task's parameters, checked with the variables of each host. */
class TaskCheck {
  readonly #found = new Map<string, { problem: Problem; hosts: Set<string> }>();

  constructor(
    private readonly subject: Subject,
    private readonly preview: Preview,
    private readonly site: Site<TaskStep>,
    private readonly definition: Definition,
    private readonly params: Vars,
  ) {}

  check(host: string): void {
    const { preview, site, definition } = this;
    for (const frame of this.#frames(host)) {
      const scope = preview.scope(host, frame);
      if (!scope || !preview.certainlyHolds(scope, frame.when)) continue;
      for (const found of this.#problems(scope)) {
        const problem = asProblem(site, definition, found);
        const hint = [found.hint, this.#origin(host, found)].filter(Boolean).join(' ') || problem.hint;
        const entry = this.#found.get(problem.message) ?? { problem: { ...problem, hint }, hosts: new Set() };
        this.#found.set(problem.message, entry);
        entry.hosts.add(host);
      }
    }
  }

  /** What was found, apart from what is wrong for any host and so is `known` already. */
  problems(known: ReadonlySet<string>): Problem[] {
    return [...this.#found.values()]
      .filter(({ problem }) => !known.has(problemKey(problem)))
      .map(({ problem, hosts: [first, ...others] }) => {
        const who = others.length > 0 ? `${first} and ${others.length} more` : first;
        return { ...problem, message: `${problem.message} (for ${who})` };
      });
  }

  #frames(host: string): Frame[] {
    const { frame, step } = this.site;
    if (!step.loop) return [frame];
    const { items, lookup, variable, indexVariable } = step.loop;
    const scope = lookup === undefined || lookup === 'items' ? this.preview.scope(host, frame) : undefined;
    const list = scope && this.preview.render(scope, items);
    if (!Array.isArray(list) || step.loop.breakWhen) return [];
    return (lookup ? list.flat() : list).slice(0, MAX_ITEMS).map((item, index) =>
      withParams(frame, {
        ansible_loop: UNKNOWN,
        [variable]: item,
        ...(indexVariable && { [indexVariable]: index }),
      }),
    );
  }

  #problems(scope: Scope): ParamProblem[] {
    const { preview, definition } = this;
    const verbatim = Object.fromEntries((definition.unrenderedParams ?? []).map((name) => [name, UNKNOWN]));
    const written = Object.entries(this.params).map(([name, value]) => [name, verbatim[name] ?? value]);
    const args = preview.renderMapping(scope, Object.fromEntries(written));
    const unset: unknown[] = [];
    for (const [param, variable] of Object.entries(definition.defaultsFrom ?? {})) {
      const value = args[param] ?? preview.variable(scope, variable);
      if (value !== undefined && value !== null) args[param] = value;
      else unset.push(param);
    }
    // A variable that is unset now may yet be provided by a task.
    return certainProblems(definition, args).filter(({ path }) => !unset.includes(path[0]));
  }

  /** Says where the variables behind a parameter are set. */
  #origin(host: string, { path }: ParamProblem): string {
    const { inventory, extraVars } = this.subject;
    const fromInventory = inventory.variables(host, this.site.frame.play.directory);
    const written = path.map((_, index) => valueAt(this.params, path.slice(0, index + 1))).findLast(Boolean);
    const names = new Set(written === undefined ? [this.definition.defaultsFrom?.[String(path[0])] ?? ''] : []);
    mapLeaves(written, (leaf) => isTemplate(leaf) && namesIn(leaf).map((name) => names.add(name)));
    return [...names]
      .flatMap((name) => {
        if (Object.hasOwn(extraVars, name)) return `${name} is set by -e.`;
        const at = positionIn(fromInventory, name);
        return at ? `${name} is set at ${relative('.', at.file)}:${at.line}.` : [];
      })
      .slice(0, 3)
      .join(' ');
  }
}

function hostsToCheck({ frame }: Site, definition: Definition, hosts: string[]): string[] {
  // Tasks such as debug take any value, and rendering them for every host would double the run's work.
  const lenient = definition.kind === 'action' && (definition.once || (definition.affects ?? 'outside') !== 'outside');
  return lenient || frame.keywords.runOnce ? hosts.slice(0, 1) : hosts;
}

/** Checks the parameters that can be rendered from the inventory alone, for the hosts that are sure to run them. */
export function perHostProblems(
  subject: Subject,
  outline: Outline,
  definitions: ReadonlyMap<string, Definition>,
  preview: Preview,
  reported: readonly Problem[],
): Problem[] {
  const known = new Set(reported.map(problemKey));
  const problems: Problem[] = [];
  const { startAtTask } = subject.selection;
  let started = startAtTask === undefined;
  for (const { play, sites, handlers } of outline.plays) {
    if (handlers.some(changesVariables)) break;
    // A vars file with a templated name has not been searched for lookups.
    let hosts = play.varsFiles.flat().some(isTemplate) ? [] : hostsWithinLimit(subject, preview.hosts(play) ?? []);
    for (const site of sites) {
      const { step, frame } = site;
      started ||= isStartTask(startAtTask ?? '', site);
      if (changesVariables(site)) return [...problems, ...preview.problems];
      if (step.kind === 'meta' && step.action.startsWith('end_')) hosts = [];
      const definition = step.kind === 'task' ? definitions.get(step.module) : undefined;
      if (step.kind !== 'task' || !definition || !started || !isInEarnest(subject, site)) continue;
      const params = writtenParams({ step, frame }, definition);
      const varies =
        definition.defaultsFrom || someLeaf(params, (leaf) => isTemplate(leaf) || leaf instanceof Computed);
      if (!params || !varies) continue;
      const task = new TaskCheck(subject, preview, { step, frame }, definition, params);
      for (const host of hostsToCheck(site, definition, hosts)) task.check(host);
      problems.push(...task.problems(known));
    }
  }
  return [...problems, ...preview.problems];
}
