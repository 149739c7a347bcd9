import { IchorError } from '../../common/errors.ts';
import { isUnknown, parseBoolean, type Unknown, type Vars } from '../../common/values.ts';
import type { Condition, Step, TaskStep } from '../../playbook/types.ts';
import type { Change } from '../../sdk/change.ts';
import { NotYet } from '../../sdk/errors.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import { OMIT, type Scope } from '../../template/types.ts';
import type { Status, TaskIdentity } from '../model/events.ts';
import { type Frame, moduleOf, playName, qualifiedName } from '../model/frame.ts';
import type { Run } from '../run-state.ts';
import type { Lookahead } from './variables.ts';

/** One step on one host, for one item of its loop. */
export interface Call<Kind extends Step = TaskStep> {
  run: Run;
  host: string;
  step: Kind;
  frame: Frame;
  /** The task is only observed for its result: no write and no event. */
  silent?: boolean;
  lookahead?: Lookahead;
  /** The results being observed that led here, to catch one that needs itself. */
  observing?: readonly string[];
  /** The other hosts that are at this step with this one. */
  peers?: Peers;
  /** With `run_once`: all the hosts that get the facts which this call sets. */
  sharedWith?: readonly string[];
  /** The resource is one that the playbook no longer names, so it is not this host's. */
  pruning?: boolean;
}

export interface Peers {
  /** Settles when the hosts listed before this one have finished the step. */
  earlier(): Promise<unknown>;
  /** Plans the step for every host, once, and gives the first host that could not be planned. */
  survey(): Promise<string | undefined>;
}

/** A call of a task whose parameters are known. */
export interface Resolved {
  call: Call;
  definition: TaskDefinition;
  params: unknown;
  id: string;
  /** Settles once another call waits for this resource. */
  contested?: Promise<void>;
}

export interface Outcome {
  status: Status;
  /** Those that were made, or in a dry run would be. */
  changes: Change[];
  held: Change[];
  result: Vars | Unknown;
  id?: string;
  reason?: string;
  error?: unknown;
  unchecked?: true;
}

export function outcomeOf(status: Status, details: Partial<Outcome> = {}): Outcome {
  return { status, changes: [], held: [], result: {}, ...details };
}

/** A value that the task needs is unknown, so it cannot be planned in any mode. */
export class Deferral extends NotYet {}

/** Thrown through the templates, which cannot wait, when they read a result that must be observed first. */
export class ObservationNeeded extends Error {
  constructor(
    readonly key: string,
    readonly observe: (observing: readonly string[]) => Promise<void>,
  ) {
    super(`${key} is read before any task has registered it`);
  }
}

const scopes = new WeakMap<Call<Step>, Scope>();

/** Reads from the call's variables, first observing any left-out task whose result that needs. */
export async function withScope<T>(call: Call<Step>, read: (scope: Scope) => T): Promise<T> {
  for (;;) {
    try {
      const scope = scopes.get(call) ?? call.run.variables.scope(call.host, call.frame, call.lookahead);
      scopes.set(call, scope);
      return read(scope);
    } catch (error) {
      if (!(error instanceof ObservationNeeded)) throw error;
      const observing = call.observing ?? [];
      if (observing.includes(error.key)) throw new IchorError(`${error.key} depends on itself`);
      await error.observe([...observing, error.key]);
      scopes.delete(call);
    }
  }
}

/** Whether all the conditions hold. The first false one ends the test. */
export async function firstFalse(call: Call<Step>, conditions: readonly Condition[]): Promise<Condition | undefined> {
  let unknown: Condition | undefined;
  for (const condition of conditions) {
    const value = await withScope(call, (scope) => scope.test(condition)).catch((error: unknown) => {
      // An unknown condition may be what guards this one.
      if (unknown === undefined) throw error;
      return true;
    });
    if (value === false) return condition;
    if (isUnknown(value)) unknown ??= condition;
  }
  if (unknown !== undefined) throw new Deferral(`"${unknown}" is not known yet`);
  return undefined;
}

export async function holds(call: Call<Step>, conditions: readonly Condition[]): Promise<boolean> {
  return (await firstFalse(call, conditions)) === undefined;
}

/** A keyword's rendered value, or undefined if it is not set. */
export async function setting(call: Call<Step>, name: string, written: unknown): Promise<unknown> {
  if (written === undefined) return undefined;
  const value = await withScope(call, (scope) => scope.render(written));
  if (isUnknown(value)) throw new Deferral(`${name} is not known yet`);
  return value === OMIT || value === null ? undefined : value;
}

export async function flagSetting(call: Call<Step>, name: string, written: unknown): Promise<boolean | undefined> {
  const value = await setting(call, name, written);
  if (value === undefined) return undefined;
  const parsed = parseBoolean(value);
  if (parsed === undefined) throw new IchorError(`${name} must be true or false, not ${JSON.stringify(value)}`);
  return parsed;
}

export async function numberSetting(call: Call<Step>, name: string, written: unknown): Promise<number | undefined> {
  const value = await setting(call, name, written);
  if (value === undefined) return undefined;
  if (value === '' || !(Number(value) >= 0)) {
    throw new IchorError(`${name} must be a number that is not negative, not ${JSON.stringify(value)}`);
  }
  return Number(value);
}

/** The name as written, which a saved plan keys on. */
export function writtenIdentity({ step, frame, host }: Call<Step>): TaskIdentity {
  const name = step.name ?? moduleOf(step);
  return { play: playName(frame.play), task: qualifiedName(name, frame), module: moduleOf(step), host };
}

export function renderedName(call: Call<Step>, name: string, host: string | undefined): string {
  if (!name.includes('{{')) return name;
  try {
    // Without the loop's variables, so that all of a task's events bear one name.
    const frame = { ...call.frame, params: call.frame.params.filter((layer) => !('ansible_loop_var' in layer.values)) };
    const value = call.run.variables.scope(host, frame).render(name);
    return typeof value === 'string' ? value : name;
  } catch {
    // As in Ansible, a name that cannot be rendered is shown as written.
    return name;
  }
}

export function identityOf(call: Call<Step>): TaskIdentity {
  const { play, task, module, host } = writtenIdentity(call);
  return { play: renderedName(call, play, undefined), task: renderedName(call, task, host), module, host };
}
