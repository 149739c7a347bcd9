import { setTimeout as sleep } from 'node:timers/promises';
import { IchorError, messageOf } from '../../common/errors.ts';
import { timerMs } from '../../common/timers.ts';
import { isUnknown, UNKNOWN, type Unknown, type Vars } from '../../common/values.ts';
import type { Condition } from '../../playbook/types.ts';
import { withParams } from '../model/frame.ts';
import {
  type Call,
  Deferral,
  firstFalse,
  flagSetting,
  holds,
  identityOf,
  numberSetting,
  type Outcome,
  outcomeOf,
} from '../scope/evaluate.ts';
import { expandLoop, type ItemCall } from '../scope/loop.ts';
import { invoke, outcomeOfError } from './invoke.ts';
import { reportOutcome } from './report.ts';

/** What one step came to on one host, over all the items of its loop. */
export interface TaskRun {
  registered: Vars | Unknown;
  changed: boolean;
  skipped: boolean;
  /** The items that were not skipped, each of which has its own `notify`. */
  ran: Call[];
  /** The first failure, unless it is ignored. */
  error?: unknown;
}

/** The result as `register` and the conditions see it. */
function registeredOf({ status, result, changes, error }: Outcome, loopVars?: Vars): Vars | Unknown {
  if (isUnknown(result)) return UNKNOWN;
  const changed = status === 'changed' || changes.length > 0 || (status === 'failed' && result.changed === true);
  if (status === 'skipped') return { ...result, ...loopVars, changed: false, skipped: true };
  const failure = status === 'failed' ? { msg: messageOf(error) } : {};
  return { ...failure, ...result, ...loopVars, changed, failed: status === 'failed' };
}

function judge(call: Call, outcome: Outcome, conditions: readonly Condition[]): Promise<boolean> {
  const { register } = call.step;
  const frame = register ? withParams(call.frame, { [register]: registeredOf(outcome) }) : call.frame;
  return holds({ ...call, frame }, conditions);
}

/** Applies `changed_when` and `failed_when`. */
async function overridden(call: Call, first: Outcome): Promise<Outcome> {
  const { changedWhen, failedWhen } = call.step;
  let outcome = first;
  if (isUnknown(outcome.result) || !['ok', 'changed', 'failed'].includes(outcome.status)) return outcome;
  try {
    if (changedWhen) {
      const changed = await judge(call, outcome, changedWhen);
      const status = outcome.status === 'failed' ? 'failed' : changed ? 'changed' : 'ok';
      outcome = { ...outcome, status, changes: changed ? outcome.changes : [], result: { ...outcome.result, changed } };
    }
    if (!failedWhen) return outcome;
    const failed = await judge(call, outcome, failedWhen);
    const registered = registeredOf(outcome);
    const changed = !isUnknown(registered) && registered.changed === true;
    const result = { ...(isUnknown(registered) ? {} : registered), failed_when_result: failed };
    if (!failed) return { ...outcome, status: changed ? 'changed' : 'ok', result, error: undefined };
    const error = outcome.error ?? new IchorError(`failed_when holds: ${failedWhen.join(' and ')}`);
    return { ...outcome, status: 'failed', result, error };
  } catch (error) {
    // A failed task may lack the fields that its conditions read, and its own error says more.
    if (error instanceof Deferral || first.status === 'failed') return first;
    throw error;
  }
}

async function withRetries(call: Call): Promise<Outcome> {
  const { run, step } = call;
  const once = async (): Promise<Outcome> => overridden(call, await invoke(call));
  if ((!step.until && step.retries === undefined) || call.silent) return once();
  const retries = (await numberSetting(call, 'retries', step.retries)) ?? 3;
  // As in Ansible, this turns `until` off.
  if (retries === 0) return once();
  const delay = (await numberSetting(call, 'delay', step.delay)) ?? 5;
  for (let attempts = 1; ; attempts += 1) {
    const tried = await once();
    if (isUnknown(tried.result) || tried.status === 'skipped' || tried.status === 'held') return tried;
    const outcome = { ...tried, result: { ...tried.result, attempts } };
    if (step.until ? await judge(call, outcome, step.until) : outcome.status !== 'failed') return outcome;
    if (attempts > retries) {
      const error = outcome.error ?? new IchorError(`until did not hold after ${attempts} attempts`);
      const result = {
        ...outcome.result,
        attempts: retries,
        changed: outcome.status === 'changed' || tried.result.changed,
      };
      return { ...outcome, status: 'failed', error, result };
    }
    run.options.emit({ event: 'progress', ...identityOf(call), message: `retry ${attempts} of ${retries}` });
    await sleep(timerMs(delay * 1000), undefined, { signal: run.options.signal });
    run.resources.forgetReads();
  }
}

function notWanted(condition: Condition): Outcome {
  const result = { skip_reason: 'Conditional result was False', false_condition: condition };
  return outcomeOf('skipped', { result, reason: 'when is false' });
}

async function runItem(call: Call): Promise<Outcome> {
  try {
    call.run.options.signal.throwIfAborted();
    const unmet = await firstFalse(call, call.frame.when);
    return unmet === undefined ? await withRetries(call) : notWanted(unmet);
  } catch (error) {
    return outcomeOfError(call, error);
  }
}

/** The loop's items, or the outcome that stands for all of them. */
async function itemsOrOutcome(call: Call): Promise<ItemCall[] | Outcome> {
  try {
    const items = await expandLoop(call);
    if (items.length > 0) return items;
    return outcomeOf('skipped', {
      result: { results: [], skipped_reason: 'No items in the list' },
      reason: 'the loop has no items',
    });
  } catch (error) {
    // As in Ansible, `when: list is defined` guards a loop over that list.
    const unmet = await firstFalse(call, call.frame.when).catch(() => undefined);
    return unmet === undefined ? outcomeOfError(call, error) : notWanted(unmet);
  }
}

function loopResult(outcomes: readonly Outcome[], results: (Vars | Unknown)[]): Vars {
  const failed = outcomes.some(({ status }) => status === 'failed');
  const changed = results.some((result) => !isUnknown(result) && result.changed === true);
  return {
    results,
    changed: !changed && results.some(isUnknown) ? UNKNOWN : changed,
    skipped: outcomes.every(({ status }) => status === 'skipped'),
    msg: failed ? 'One or more items failed' : 'All items completed',
    ...(failed && { failed }),
  };
}

/** Whether `break_when` ends the loop after this item, or the failure to tell. One that is not known yet does not. */
async function endsLoop(item: ItemCall): Promise<boolean | Outcome> {
  const conditions = item.step.loop?.breakWhen;
  try {
    // A copy, since the item's own scope is from before its result.
    return conditions !== undefined && (await holds({ ...item }, conditions));
  } catch (error) {
    return error instanceof Deferral ? false : outcomeOfError(item, error);
  }
}

async function ignoresErrors(call: Call): Promise<boolean> {
  return (await flagSetting(call, 'ignore_errors', call.frame.keywords.ignoreErrors).catch(() => false)) === true;
}

export async function runTask(call: Call): Promise<TaskRun> {
  const { run, step } = call;
  const ran: Call[] = [];
  const errors: unknown[] = [];
  const outcomes: Outcome[] = [];
  const results: (Vars | Unknown)[] = [];

  const settle = async (item: ItemCall, work: () => Promise<Outcome>): Promise<void> => {
    const start = performance.now();
    const identity = call.silent ? undefined : identityOf(item);
    if (identity) {
      run.inFlight.add(identity);
      run.options.emit({ event: 'start', ...identity, position: step.position });
    }
    const outcome = await work();
    const result = registeredOf(outcome, item.loopVars);
    outcomes.push(outcome);
    results.push(result);
    if (outcome.status !== 'skipped') ran.push(item);
    const ignored = outcome.status === 'failed' && (await ignoresErrors(item));
    if (outcome.status === 'failed' && !ignored) errors.push(outcome.error);
    if (!identity) return;
    if (outcome.status === 'held' || outcome.status === 'deferred') run.incomplete = true;
    if (outcome.status === 'deferred' || outcome.unchecked) run.passedOver.add(step);
    run.inFlight.delete(identity);
    await reportOutcome(item, { ...outcome, result }, { ms: performance.now() - start, ignored });
  };

  const items = await itemsOrOutcome(call);
  if (!Array.isArray(items)) await settle(call, async () => items);
  else {
    const pause = await numberSetting(call, 'pause', step.loop?.pause).catch(() => undefined);
    for (const [index, item] of items.entries()) {
      if (pause && index > 0 && !call.silent)
        await sleep(timerMs(pause * 1000), undefined, { signal: run.options.signal }).catch(() => {});
      if (index > 0 && run.options.signal.aborted) break;
      await settle(item, () => runItem(item));
      // The next item's conditions can read this one's result.
      if (step.register && step.loop && !call.silent) run.variables.facts(call.host)[step.register] = results.at(-1);
      const end = await endsLoop(item);
      if (typeof end !== 'boolean') await settle(item, async () => end);
      if (end) break;
    }
  }

  const looped = Array.isArray(items) && step.loop !== undefined;
  const registered = looped ? loopResult(outcomes, results) : (results[0] ?? UNKNOWN);
  return {
    registered,
    changed: !isUnknown(registered) && registered.changed === true && registered.failed !== true,
    skipped: outcomes.every(({ status }) => status === 'skipped'),
    ran,
    error: errors[0],
  };
}
