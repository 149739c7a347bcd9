// The dry run that a run makes of its own rest, before its first write.
import { ownCheckMode } from './context/context.ts';
import type { RunEvent } from './model/events.ts';
import { toleratesFailures } from './model/frame.ts';
import type { RunOptions } from './model/options.ts';
import type { Forecast, Foreseen, Invocation, Run, UpwardCalls } from './model/run.ts';
import { openRun } from './run-state.ts';
import { runPlay } from './walk/play.ts';
import { Rehearsing } from './walk/rehearsal.ts';

/** A run with all that this one knows, and copies of whatever a walk may change. */
function understudyOf(run: Run, emit: RunOptions['emit'], upward: UpwardCalls): ReturnType<typeof openRun> {
  const { options, signal } = run;
  const plays = options.playbook.plays.map((play) => ({ ...play, roles: [...play.roles] }));
  const own = { playbook: { ...options.playbook, plays }, inventory: options.inventory.copy() };
  const rehearsal = { guesses: 0, lender: run.cache };
  const copy = openRun({ ...options, ...own, check: true, terminal: undefined, signal, emit }, upward, rehearsal);
  copy.variables.inherit(run.variables);
  for (const host of run.failedHosts) copy.failedHosts.add(host);
  for (const step of run.passedOver) copy.passedOver.add(step);
  for (const machine of run.parked) copy.parked.add(machine);
  for (const [id, claim] of run.claims) copy.claims.set(id, claim);
  for (const [id, names] of run.planned) copy.planned.set(id, names);
  return Object.assign(copy, { started: true, incomplete: run.incomplete });
}

/** Those that neither `ignore_errors` nor a rescue deals with. */
function failuresOf({ foreseen, failedHosts }: Run): Foreseen[] {
  return foreseen.filter(
    ({ event, about }) => event.status === 'failed' && !event.ignored && (about || failedHosts.has(event.host)),
  );
}

export async function rehearse({ run, step, frame }: Invocation, upward: UpwardCalls): Promise<Forecast> {
  // The run gives each task's warnings itself, but makes no check of the whole plan.
  let isWalking = true;
  const emit = (event: RunEvent): void => {
    if (event.event === 'call') run.options.emit(event);
    if (event.event === 'warning' && !isWalking) run.warn(event.message);
  };
  const copy = understudyOf(run, emit, upward);
  const plays = copy.options.playbook.plays.slice(run.options.playbook.plays.indexOf(frame.play));
  const done = run.journal.filter(({ hostFrames }) => hostFrames[0]?.frame.play === frame.play);
  const handler = new Rehearsing({ play: plays[0], step, hosts: new Set(run.variables.progress.all), done });
  try {
    handler.start(copy);
    // A mistake in a later play's own keywords may hang on a result too. The run reports it when it gets there.
    for (const play of plays) if (!(await runPlay(copy, handler, play).catch(() => false))) break;
    isWalking = false;
    await handler.finish(copy);

    const failures = failuresOf(copy);
    const refusals = failures.filter(
      (failure) => handler.isCertain(failure) && (failure.about || !toleratesFailures(failure.invocation.frame.play)),
    );
    const inDoubt = failures.some((failure) => !handler.isCertain(failure) && handler.mayBecomeCertain(failure));
    const foreseen: Foreseen[] = [];
    for (const one of copy.foreseen) if (!(await ownCheckMode(one.invocation).catch(() => false))) foreseen.push(one);
    return { foreseen, refusals: refusals.map(({ event }) => event), inDoubt };
  } finally {
    await copy.close();
  }
}
