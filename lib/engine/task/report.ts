import { IchorError, InputError, messageOf } from '../../common/errors.ts';
import { isMapping } from '../../common/values.ts';
import type { IncludeStep, Step, TaskStep } from '../../playbook/types.ts';
import { plain } from '../../template/index.ts';
import type { TaskEvent } from '../model/events.ts';
import { writtenIdentity } from '../model/invocation.ts';
import { type Outcome, withoutIds } from '../model/outcome.ts';
import type { Foreseen, Invocation } from '../model/run.ts';
import { HIDDEN } from '../reconcile/saved-plan.ts';
import { flagSetting, setting } from '../scope/evaluate.ts';
import type { ItemInvocation } from '../scope/loop.ts';
import { identityOf } from '../scope/names.ts';
import { placeOfFailure } from '../scope/origin.ts';

async function failureFields(
  invocation: Invocation<Step>,
  error: unknown,
): Promise<Pick<TaskEvent, 'error' | 'hint' | 'position'>> {
  const { position } = invocation.step;
  const { signal } = invocation.run;
  if (signal.aborted)
    return { error: messageOf(signal.reason), hint: 'Run again to finish what was in flight.', position };
  const timedOut = [error, error instanceof Error && error.cause].some(
    (e) => e instanceof Error && e.name === 'TimeoutError',
  );
  if (timedOut && invocation.frame.keywords.timeout !== undefined) {
    return { error: 'the task ran past its timeout', hint: 'Raise the timeout keyword.', position };
  }
  if (!(error instanceof IchorError)) {
    const stack = invocation.run.options.verbosity >= 3 && error instanceof Error ? error.stack : undefined;
    return { error: stack ?? messageOf(error), position };
  }
  const hints = error instanceof InputError ? error.problems.flatMap(({ hint }) => hint ?? []) : [error.hint];
  return {
    error: error.message,
    ...(await placeOfFailure(invocation, error, [...new Set(hints)].join(' ') || undefined)),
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

const UNVERIFIED = "not verified: it is one of Ansible's modules";

/** Adds a dry run's finding to the plan that `--save-plan` writes and `--plan` is compared with. */
function recordInPlan(invocation: Invocation<Step>, outcome: Outcome, event: TaskEvent): void {
  const { findings, options } = invocation.run;
  const { redactor } = options;
  const ids = [...outcome.changes, ...outcome.held].map(({ id }) => id);
  const unplanned = outcome.status === 'deferred' || outcome.unchecked;
  findings.push({
    step: invocation.step,
    host: invocation.host,
    changes: event.changes.map((change, index) => ({ id: ids[index] ?? change.resource, change })),
    withText: event.diff ?? options.diff,
    deferred: unplanned
      ? {
          ...writtenIdentity(invocation),
          reason: event.unverified ? UNVERIFIED : event.reason && redactor.text(event.reason),
        }
      : undefined,
  });
}

export async function reportOutcome(
  invocation: Invocation<Step> & Pick<ItemInvocation<TaskStep | IncludeStep>, 'loopVars'>,
  outcome: Outcome,
  { ms = 0, ignored = false, about }: { ms?: number; ignored?: boolean; about?: Foreseen } = {},
): Promise<void> {
  const { run, step, frame, loopVars } = invocation;
  const { status, id, reason, unchecked, unverified, unshown } = outcome;
  const result =
    unshown && isMapping(outcome.result)
      ? Object.fromEntries(Object.entries(outcome.result).filter(([field]) => !unshown.includes(field)))
      : outcome.result;
  const loop = 'loop' in step ? step.loop : undefined;
  const label = loopVars && (await setting(invocation, 'label', loop?.label).catch(() => undefined));
  const event: TaskEvent = {
    event: 'task',
    ...identityOf(invocation),
    status,
    changes: [
      ...withoutIds(outcome.changes),
      ...outcome.held.map(({ change }) => ({ ...change, held: true as const })),
    ],
    result: plain(result) as Outcome['result'],
    ms: Math.round(ms),
    id,
    item: label ?? (loop && plain(loopVars?.[loop.variable])),
    reason,
    unchecked,
    unverified,
    diff: await flagSetting(invocation, 'diff', frame.keywords.diff).catch(() => undefined),
    ...(status === 'failed' && { ...(await failureFields(invocation, outcome.error)), ignored: ignored || undefined }),
  };
  // When in doubt about no_log, hide.
  const shown = (await flagSetting(invocation, 'no_log', frame.keywords.noLog).catch(() => true))
    ? hidden(event)
    : event;
  if (unverified) run.notes.add("What Ansible's modules report is not verified: ichor has only their word for it.");
  if (run.options.check) {
    run.foreseen.push({ invocation, outcome, event: shown, about });
    if (!run.rehearsal) recordInPlan(invocation, outcome, shown);
  }
  run.report(shown);
}
