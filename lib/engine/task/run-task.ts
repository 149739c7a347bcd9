import { setTimeout as sleep } from 'node:timers/promises';
import { IchorError, messageOf } from '../../common/errors.ts';
import { timerMs } from '../../common/timers.ts';
import { isUnknown, UNKNOWN, type Unknown, type Vars } from '../../common/values.ts';
import type { Condition } from '../../playbook/types.ts';
import { fieldsOf, isUnreachable, NotYet, OutOfReach } from '../../sdk/errors.ts';
import { mentionsFacts } from '../model/fact-names.ts';
import { withParams } from '../model/frame.ts';
import { Deferral, outcomeOfError } from '../model/invocation.ts';
import { type Outcome, outcomeOf } from '../model/outcome.ts';
import type { Invocation } from '../model/run.ts';
import { firstFalse, flagSetting, holds, numberSetting } from '../scope/evaluate.ts';
import { expandLoop, type ItemInvocation } from '../scope/loop.ts';
import { identityOf } from '../scope/names.ts';
import { invokeAsJob } from './background.ts';
import { reportOutcome } from './report.ts';

/** What one step came to on one host, over all the items of its loop. */
export interface TaskRun {
  registered: Vars | Unknown;
  changed: boolean;
  skipped: boolean;
  /** The items that were not skipped, each of which has its own `notify`. */
  ran: Invocation[];
  /** The first failure, unless it is ignored. */
  error?: unknown;
  /** What deferred the first item that was. */
  obstacle?: unknown;
}

/** The result as `register` and the conditions see it. */
function registeredOf({ status, result, changes, error, changedTheRun }: Outcome, loopVars?: Vars): Vars | Unknown {
  if (isUnknown(result)) return UNKNOWN;
  const changed =
    status === 'changed' ||
    changes.length > 0 ||
    ((status === 'failed' || changedTheRun === true) && result.changed === true);
  if (status === 'skipped') return { ...result, ...loopVars, changed: false, skipped: true };
  const failure = status === 'failed' ? { msg: messageOf(error), ...fieldsOf(error) } : {};
  return { ...failure, ...result, ...loopVars, changed, failed: status === 'failed' };
}

function judge(invocation: Invocation, outcome: Outcome, conditions: readonly Condition[]): Promise<boolean> {
  const { register } = invocation.step;
  const frame = register ? withParams(invocation.frame, { [register]: registeredOf(outcome) }) : invocation.frame;
  return holds({ ...invocation, frame }, conditions);
}

/** Applies `changed_when` and `failed_when`. */
async function overridden(invocation: Invocation, first: Outcome): Promise<Outcome> {
  const { changedWhen, failedWhen } = invocation.step;
  let outcome = first;
  if (isUnknown(outcome.result) || !['ok', 'changed', 'failed'].includes(outcome.status)) return outcome;
  try {
    if (changedWhen) {
      const changed = await judge(invocation, outcome, changedWhen);
      const status = outcome.status === 'failed' ? 'failed' : changed ? 'changed' : 'ok';
      outcome = { ...outcome, status, changes: changed ? outcome.changes : [], result: { ...outcome.result, changed } };
    }
    if (!failedWhen) return outcome;
    const failed = await judge(invocation, outcome, failedWhen);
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

/** One host's failure excuses nothing on another that a task such as a command misses. Nor does a host that is not needed. */
async function inEarnest(invocation: Invocation, outcome: Outcome): Promise<Outcome> {
  const { run, step, purpose } = invocation;
  const { status, error } = outcome;
  if (status !== 'deferred' || purpose !== 'apply' || !(error instanceof NotYet) || error instanceof OutOfReach)
    return outcome;
  const { catalog, check } = run.options;
  const isSure = !check && !run.incomplete && catalog.foresight(await catalog.load(step.module)) === 'none';
  return isSure || (await ignoresUnreachable(invocation, error)) ? outcomeOf('failed', { error }) : outcome;
}

async function withRetries(invocation: Invocation): Promise<Outcome> {
  const { run, step } = invocation;
  const once = async (count: Vars = {}): Promise<Outcome> => {
    const outcome = await inEarnest(invocation, await invokeAsJob(invocation));
    return overridden(
      invocation,
      isUnknown(outcome.result) ? outcome : { ...outcome, result: { ...outcome.result, ...count } },
    );
  };
  if ((!step.until && step.retries === undefined) || invocation.purpose === 'observe' || run.rehearsal) return once();
  const retries = (await numberSetting(invocation, 'retries', step.retries)) ?? 3;
  // As in Ansible, this turns `until` off.
  if (retries === 0) return once();
  const delay = (await numberSetting(invocation, 'delay', step.delay)) ?? 5;
  for (let attempts = 1; ; attempts += 1) {
    const outcome = await once({ attempts });
    if (isUnknown(outcome.result) || outcome.status === 'skipped' || outcome.status === 'held' || run.halt)
      return outcome;
    if (step.until ? await judge(invocation, outcome, step.until) : outcome.status !== 'failed') return outcome;
    if (attempts > retries) {
      const error = outcome.error ?? new IchorError(`until did not hold after ${attempts} attempts`);
      const result = {
        ...outcome.result,
        attempts: retries,
        changed: outcome.status === 'changed' || outcome.result.changed,
      };
      return { ...outcome, status: 'failed', error, result };
    }
    run.options.emit({ event: 'progress', ...identityOf(invocation), message: `retry ${attempts} of ${retries}` });
    await sleep(timerMs(delay * 1000), undefined, { signal: run.signal });
    run.cache.forgetReads();
  }
}

function notWanted(condition: Condition): Outcome {
  const result = { skip_reason: 'Conditional result was False', false_condition: condition };
  return outcomeOf('skipped', { result, reason: 'when is false' });
}

async function runItem(invocation: Invocation): Promise<Outcome> {
  try {
    invocation.run.signal.throwIfAborted();
    const unmet = await firstFalse(invocation, invocation.frame.when);
    return unmet === undefined ? await withRetries(invocation) : notWanted(unmet);
  } catch (error) {
    return inEarnest(invocation, outcomeOfError(invocation, error));
  }
}

/** Whatever was changed is reported, also by an attempt that was retried, or before something else went wrong. */
function withAllMade({ step, made }: Invocation, outcome: Outcome): Outcome {
  const changes = made?.splice(0) ?? [];
  const overruled = step.changedWhen !== undefined && outcome.status === 'ok';
  if (overruled || changes.length <= outcome.changes.length) return outcome;
  return { ...outcome, changes, status: outcome.status === 'ok' ? 'changed' : outcome.status };
}

/** The loop's items, or the outcome that stands for all of them. */
async function itemsOrOutcome(invocation: Invocation): Promise<ItemInvocation[] | Outcome> {
  try {
    const items = await expandLoop(invocation);
    if (items.length > 0) return items;
    return outcomeOf('skipped', {
      result: { results: [], skipped_reason: 'No items in the list' },
      reason: 'the loop has no items',
    });
  } catch (error) {
    // As in Ansible, `when: list is defined` guards a loop over that list.
    const unmet = await firstFalse(invocation, invocation.frame.when).catch(() => undefined);
    return unmet === undefined ? outcomeOfError(invocation, error) : notWanted(unmet);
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
    ...(outcomes.some(({ error }) => isUnreachable(error)) && { unreachable: true }),
  };
}

/** Whether `break_when` ends the loop after this item, or the failure to tell. One that is not known yet does not. */
async function endsLoop(item: ItemInvocation): Promise<boolean | Outcome> {
  const conditions = item.step.loop?.breakWhen;
  try {
    // A copy, since the item's own scope is from before its result.
    return conditions !== undefined && (await holds({ ...item }, conditions));
  } catch (error) {
    return error instanceof Deferral ? false : outcomeOfError(item, error);
  }
}

async function isOn(invocation: Invocation, keyword: string, written: unknown): Promise<boolean> {
  return (await flagSetting(invocation, keyword, written).catch(() => false)) === true;
}

async function ignoresUnreachable(invocation: Invocation, error: unknown): Promise<boolean> {
  return isUnreachable(error) && isOn(invocation, 'ignore_unreachable', invocation.frame.keywords.ignoreUnreachable);
}

/** As in Ansible, such a result has not `failed`. */
function unreached({ error }: Outcome, loopVars?: Vars): Vars {
  return { msg: messageOf(error), unreachable: true, ...loopVars, changed: false };
}

/** Runs one step on one host: its loop, conditions and retries. */
export async function runTask(given: Invocation): Promise<TaskRun> {
  const invocation: Invocation = { ...given, made: [] };
  const { run, step } = invocation;
  const ran: Invocation[] = [];
  const errors: unknown[] = [];
  const outcomes: Outcome[] = [];
  const results: (Vars | Unknown)[] = [];

  const settle = async (item: ItemInvocation, work: () => Promise<Outcome>): Promise<void> => {
    const start = performance.now();
    const identity = invocation.purpose === 'observe' ? undefined : identityOf(item);
    if (identity) {
      run.inFlight.add(identity);
      run.options.emit({ event: 'start', ...identity, position: step.position });
    }
    const outcome = withAllMade(invocation, await work());
    const isExcused = outcome.status === 'failed' && (await ignoresUnreachable(item, outcome.error));
    const result = isExcused ? unreached(outcome, item.loopVars) : registeredOf(outcome, item.loopVars);
    outcomes.push(outcome);
    results.push(result);
    if (outcome.status !== 'skipped') ran.push(item);
    const ignored =
      isExcused ||
      (outcome.status === 'failed' && (await isOn(item, 'ignore_errors', item.frame.keywords.ignoreErrors)));
    if (outcome.status === 'failed' && !ignored) errors.push(outcome.error);
    if (!identity) return;
    if (outcome.status === 'held' || outcome.status === 'deferred') run.incomplete = true;
    if (outcome.status === 'deferred' || outcome.unchecked) run.passedOver.add(step);
    run.inFlight.delete(identity);
    await reportOutcome(item, { ...outcome, result }, { ms: performance.now() - start, ignored });
  };

  // A name is rendered at once, so the facts in it must be there.
  if (mentionsFacts(step.name)) await run.variables.gathered.keep(invocation.host, 'a name');
  const items = await itemsOrOutcome(invocation);
  if (!Array.isArray(items)) await settle(invocation, async () => items);
  else {
    const pause = await numberSetting(invocation, 'pause', step.loop?.pause).catch(() => undefined);
    for (const [index, item] of items.entries()) {
      if (pause && index > 0 && invocation.purpose !== 'observe' && !run.rehearsal)
        await sleep(timerMs(pause * 1000), undefined, { signal: run.signal }).catch(() => {});
      if (index > 0 && (run.signal.aborted || run.halt)) break;
      await settle(item, () => runItem(item));
      // The next item's conditions can read this one's result.
      if (step.register && step.loop && invocation.purpose !== 'observe')
        run.variables.facts(invocation.host)[step.register] = results.at(-1);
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
    obstacle: outcomes.find(({ status }) => status === 'deferred')?.error,
  };
}
