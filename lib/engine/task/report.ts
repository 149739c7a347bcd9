import { IchorError, InputError, messageOf } from '../../common/errors.ts';
import type { IncludeStep, Step, TaskStep } from '../../playbook/types.ts';
import { plain } from '../../template/index.ts';
import type { TaskEvent } from '../model/events.ts';
import { HIDDEN, savedChange } from '../reconcile/saved-plan.ts';
import { type Call, flagSetting, identityOf, type Outcome, setting, writtenIdentity } from '../scope/evaluate.ts';
import type { ItemCall } from '../scope/loop.ts';

function failureFields(call: Call<Step>, error: unknown): Pick<TaskEvent, 'error' | 'hint' | 'position'> {
  const { position } = call.step;
  if (call.run.options.signal.aborted) {
    return { error: 'interrupted', hint: 'Run again to finish what was in flight.', position };
  }
  const timedOut = [error, error instanceof Error && error.cause].some(
    (e) => e instanceof Error && e.name === 'TimeoutError',
  );
  if (timedOut && call.frame.keywords.timeout !== undefined) {
    return { error: 'the task ran past its timeout', hint: 'Raise the timeout keyword.', position };
  }
  if (!(error instanceof IchorError)) {
    const stack = call.run.options.verbosity >= 3 && error instanceof Error ? error.stack : undefined;
    return { error: stack ?? messageOf(error), position };
  }
  const hints = error instanceof InputError ? error.problems.flatMap(({ hint }) => hint ?? []) : [error.hint];
  return {
    error: error.message,
    hint: [...new Set(hints)].join(' ') || undefined,
    position: error.position ?? position,
  };
}

function hidden(event: TaskEvent): TaskEvent {
  const hide = <T>(value: T): string | undefined => (value === undefined ? undefined : HIDDEN);
  return {
    ...event,
    result: { censored: HIDDEN },
    changes: event.changes.map((change) => ({
      ...change,
      from: hide(change.from),
      to: hide(change.to),
      diff: change.diff && { before: HIDDEN, after: HIDDEN },
    })),
    item: hide(event.item),
    error: hide(event.error),
    hint: undefined,
  };
}

/** Adds a dry run's finding to the plan that `--save-plan` writes and `--plan` is compared with. */
function recordInPlan(call: Call<Step>, outcome: Outcome, event: TaskEvent): void {
  const { findings, options } = call.run;
  const { redactor } = options;
  const unplanned = outcome.status === 'deferred' || outcome.unchecked;
  findings.push({
    step: call.step,
    host: call.host,
    changes: event.changes.map((change) => ({
      id: outcome.id ?? change.resource,
      change: savedChange(change, redactor, event.diff ?? options.diff),
    })),
    deferred: unplanned ? { ...writtenIdentity(call), reason: event.reason && redactor.text(event.reason) } : undefined,
  });
}

export async function reportOutcome(
  call: Call<Step> & Pick<ItemCall<TaskStep | IncludeStep>, 'loopVars'>,
  outcome: Outcome,
  { ms = 0, ignored = false }: { ms?: number; ignored?: boolean } = {},
): Promise<void> {
  const { run, step, frame, loopVars } = call;
  const { status, result, id, reason, unchecked } = outcome;
  const loop = 'loop' in step ? step.loop : undefined;
  const label = loopVars && (await setting(call, 'label', loop?.label).catch(() => undefined));
  const event: TaskEvent = {
    event: 'task',
    ...identityOf(call),
    status,
    changes: [...outcome.changes, ...outcome.held.map((change) => ({ ...change, held: true as const }))],
    result: plain(result) as Outcome['result'],
    ms: Math.round(ms),
    id,
    item: label ?? (loop && plain(loopVars?.[loop.variable])),
    reason,
    unchecked,
    diff: await flagSetting(call, 'diff', frame.keywords.diff).catch(() => undefined),
    ...(status === 'failed' && { ...failureFields(call, outcome.error), ignored: ignored || undefined }),
  };
  // When in doubt about no_log, hide.
  const shown = (await flagSetting(call, 'no_log', frame.keywords.noLog).catch(() => true)) ? hidden(event) : event;
  if (run.options.check) recordInPlan(call, outcome, shown);
  run.report(shown);
}
