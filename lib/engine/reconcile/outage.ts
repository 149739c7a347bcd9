import { IchorError, messageOf } from '../../common/errors.ts';
import { type Change, deletesMachine } from '../../sdk/change.ts';
import { NotItsFault } from '../../sdk/errors.ts';
import type { Outage } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import type { Invocation } from '../model/run.ts';
import { type BoundGuard, boundGuards } from './guards.ts';

/** Something goes down. Guards run only if it is a machine. */
export interface Downtime extends Omit<Outage, 'machine' | 'own'> {
  machine: string | undefined;
}

export function outageOf(changes: readonly Change[]): Downtime | undefined {
  const deletion = changes.find(deletesMachine);
  if (deletion) return { kind: 'remove', machine: deletion.machine, ...(deletion.lost && { lost: true }) };
  const restarts = changes.filter((change) => change.risk === 'restart');
  if (restarts.length === 0) {
    const move = changes.find(({ live }) => live);
    return move && { kind: 'restart', machine: move.machine, inPlace: true, live: true };
  }
  return {
    kind: restarts.some((change) => change.staysDown) ? 'stop' : 'restart',
    machine: restarts.find((change) => change.machine !== undefined)?.machine,
    ...(restarts.every((change) => change.inPlace) && { inPlace: true }),
  };
}

/** The machines that these changes restart, stop or delete, in the plan's order. */
export function machinesDown(changes: readonly Change[]): string[] {
  const taking = changes.filter((change) => change.risk === 'restart' || deletesMachine(change));
  return [...new Set(taking.flatMap(({ machine }) => machine ?? []))];
}

/** The changes to the first machine that goes down, with whatever the plan puts before the next machine's. */
export function forFirstMachine(changes: readonly Change[]): Change[] {
  const [first, ...later] = machinesDown(changes);
  const next = changes.findIndex(({ machine }) => machine !== undefined && later.includes(machine));
  return changes.filter(({ machine }, index) => next < 0 || index < next || machine === first);
}

/** Each puts back one task's part of an outage, and then waits until that is usable. They are added as the work goes on. */
export type Undoing = { undo(): Promise<void>; ready(): Promise<void> }[];

/** Undoes the work and waits for the machine. Gives the error that tells the whole story. */
async function takeBack(
  what: string,
  error: unknown,
  undoing: Undoing,
  welcome: () => Promise<void>,
): Promise<IchorError> {
  const told = (sequel: string, hint: string): IchorError =>
    new IchorError(`${messageOf(error).replace(/\.$/, '')}. ${sequel}`, { hint, cause: error });
  const byHand = "Look at the machine's console. Then undo the edit, and run again with --allow restart.";
  try {
    for (const { undo } of undoing.toReversed()) await undo();
  } catch (failure) {
    return told(`The change to ${what} could not be undone: ${messageOf(failure)}`, byHand);
  }
  try {
    for (const { ready } of undoing) await ready();
    await welcome();
  } catch (failure) {
    return told(`The change was undone, but ${what} is still not well: ${messageOf(failure)}`, byHand);
  }
  const own = error instanceof IchorError && error.hint ? `${error.hint} ` : '';
  return told(`The change was undone, and ${what} is as it was`, `${own}Correct the edit, and run again.`);
}

async function guarded(
  invocation: Invocation,
  id: string,
  { machine, ...downtime }: Downtime,
  work: (undoing: Undoing) => Promise<void>,
): Promise<void> {
  const { run } = invocation;
  const outage = machine === undefined ? undefined : { ...downtime, machine };
  const bind = async (): Promise<BoundGuard[]> => (outage ? boundGuards(invocation, outage) : []);
  const stand = async (guards: readonly BoundGuard[], moment: 'before' | 'after'): Promise<void> => {
    for (const { item, guard, params, own } of guards) {
      const ctx = await (await contextsFor(item, { onBehalfOf: invocation })).write();
      if (outage) await guard[moment]?.(params, { ...outage, own }, ctx).finally(() => run.cache.forgetReads());
    }
  };
  const guards = await bind();
  await stand(guards, 'before');
  // A restart may bring another address. A machine that is gone has none, so its guards keep what they knew.
  const welcome = async (): Promise<void> => stand(downtime.kind === 'restart' ? await bind() : guards, 'after');
  const undoing: Undoing = [];
  try {
    await work(undoing);
    await welcome();
  } catch (error) {
    if (undoing.length === 0 || downtime.kind !== 'restart' || run.signal.aborted || error instanceof NotItsFault)
      throw error;
    run.tookBack ||= guards.length > 0;
    throw await takeBack(machine ?? id, error, undoing, welcome);
  }
}

/**
 * Runs `work` between the guards of the machine that it takes down, and undoes it if the machine does not come back. A
 * failure ends all further outages.
 */
export async function duringOutage(
  invocation: Invocation,
  id: string,
  downtime: Downtime | undefined,
  work: (undoing: Undoing) => Promise<void>,
): Promise<void> {
  if (!downtime) return work([]);
  try {
    await guarded(invocation, id, downtime, work);
  } catch (error) {
    invocation.run.failedOutage = downtime.machine ?? id;
    throw error;
  }
}
