import { dirname } from 'node:path';
import type { Vars } from '../../common/values.ts';
import type { Condition, Keywords, Play, Role, Step } from '../../playbook/types.ts';
import type { Layer } from '../../template/types.ts';
import { mentionsFacts } from './fact-names.ts';

/** What a step inherits from the play, roles, blocks and includes around it, and adds to them. */
export interface Frame {
  play: Play;
  /** The innermost value of each keyword that does not accumulate. */
  keywords: Keywords;
  when: Condition[];
  tags: string[];
  environments: unknown[];
  moduleDefaults: Record<string, unknown>;
  roles: Role[];
  /** Block and task variables, outermost first. */
  vars: Vars[];
  /** Role and include parameters and loop variables, which outrank facts. */
  params: Layer[];
  /** The folder of the file that holds the step. */
  directory: string;
  /** For an include: the frame without its own keywords. */
  around?: Frame;
  /** A dry run could not see these steps, so a saved plan treats them as deferred. */
  unforeseen: boolean;
  /** The step is the play's gathering of facts. */
  gathers?: true;
}

/** A step that is not a block, with its frame. */
export interface FramedStep<Kind extends Step = Exclude<Step, { kind: 'block' }>> {
  step: Kind;
  frame: Frame;
}

/** A host on its way through the steps. Includes give hosts frames of their own. */
export interface HostFrame {
  host: string;
  frame: Frame;
}

export function playFrame(play: Play): Frame {
  const empty: Frame = {
    play,
    keywords: {},
    when: [],
    tags: [],
    environments: [],
    moduleDefaults: {},
    roles: [],
    vars: [],
    params: [],
    directory: play.directory,
    unforeseen: false,
  };
  // A play's own variables rank below its vars_files, so they are not kept with those of blocks.
  return withKeywords(empty, { ...play.keywords, vars: undefined });
}

export function withKeywords(frame: Frame, keywords: Keywords): Frame {
  const given = Object.entries(keywords).filter(([, value]) => value !== undefined);
  if (given.length === 0) return frame;
  const { when = [], tags = [], environment, moduleDefaults, vars } = keywords;
  return {
    ...frame,
    keywords: { ...frame.keywords, ...Object.fromEntries(given) },
    when: [...frame.when, ...when],
    tags: [...frame.tags, ...tags],
    environments: environment === undefined ? frame.environments : [...frame.environments, environment],
    moduleDefaults: { ...frame.moduleDefaults, ...moduleDefaults },
    vars: vars ? [...frame.vars, vars] : frame.vars,
  };
}

export function withParams(frame: Frame, values: Vars, templated = false): Frame {
  return { ...frame, params: [...frame.params, { values, templated }] };
}

export function enter(frame: Frame, step: Step): Frame {
  const inner = { ...withKeywords(frame, step.keywords), directory: dirname(step.position.file) };
  if (step === frame.play.gatherer) {
    // As in Ansible, an environment may be made of facts.
    return { ...inner, gathers: true, environments: inner.environments.filter((each) => !mentionsFacts(each)) };
  }
  if (step.kind === 'include') return { ...inner, around: frame };
  if (step.kind !== 'block' || !step.role) return inner;
  return withParams({ ...inner, roles: [...inner.roles, step.role] }, step.role.params, true);
}

/** The steps that are known before the run, in order. What an include holds is not among them. */
export function framedSteps(steps: readonly Step[], outer: Frame, withRescue = true): FramedStep[] {
  return steps.flatMap((step): FramedStep[] => {
    const frame = enter(outer, step);
    if (step.kind !== 'block') return [{ step, frame }];
    return framedSteps([...step.steps, ...(withRescue ? step.rescue : []), ...step.always], frame, withRescue);
  });
}

export function playSteps(play: Play, withRescue = true): FramedStep[] {
  return framedSteps([...play.preTasks, ...play.tasks, ...play.postTasks], playFrame(play), withRescue);
}

/** Nearest first. Nothing that comes with ichor may hide a file of the project's. */
export function searchPath({ roles, directory, play }: Frame): string[] {
  const paths = (shipped: boolean): string[] =>
    roles.flatMap((role) => ((role.shipped ?? false) === shipped ? role.path : [])).reverse();
  const isShipped = roles.at(-1)?.shipped ?? (roles.length === 0 && play.shipped);
  return [...new Set([...paths(false), ...(isShipped ? [] : [directory]), play.directory, ...paths(true)])];
}

/** A task's name as events and plans give it: `role : name` inside a user's role. */
export function qualifiedName(name: string, { roles }: Frame): string {
  const role = roles.at(-1);
  return role && !role.shipped ? `${role.name} : ${name}` : name;
}

export function moduleOf(step: Step): string {
  if (step.kind === 'task') return step.module;
  return step.kind === 'include' ? 'include_tasks' : step.kind;
}

export function playName(play: Play): string {
  return play.name ?? String(play.hosts);
}

/** Whether the play says itself how many of its hosts may fail. */
export function toleratesFailures(play: Play): boolean {
  return play.maxFailPercentage !== undefined;
}

export function inPlayOrder({ order }: Play, hosts: readonly string[]): string[] {
  const ordered = order.endsWith('sorted') ? hosts.toSorted() : [...hosts];
  return order.startsWith('reverse') ? ordered.reverse() : ordered;
}
