import { IchorError } from '../../common/errors.ts';
import { type Change, deletesMachine } from '../../sdk/change.ts';
import type { Guard, Outage, TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { Deferral, hostOfMachine } from '../model/invocation.ts';
import type { Invocation } from '../model/run.ts';
import { isKnown, type KnownTask, knownTasks } from '../outline/known-tasks.ts';
import { lazyResultsFor } from '../outline/lazy-results.ts';
import { holds } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { resolveParams } from '../scope/params.ts';

/** Something goes down. Guards run only if it is a machine. */
interface Downtime {
  kind: Outage['kind'];
  machine: string | undefined;
}

export function outageOf(changes: readonly Change[]): Downtime | undefined {
  const deletion = changes.find(deletesMachine);
  if (deletion) return { kind: 'remove', machine: deletion.machine };
  const restarts = changes.filter((change) => change.risk === 'restart');
  if (restarts.length === 0) return undefined;
  return {
    kind: restarts.some((change) => change.staysDown) ? 'stop' : 'restart',
    machine: restarts.find((change) => change.machine !== undefined)?.machine,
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

interface GuardSource {
  task: KnownTask;
  host: string;
  own: boolean;
}

/** The guards that answer for a machine, each with the host whose parameters it is given. */
async function guardSources(invocation: Invocation, { kind, machine }: Omit<Outage, 'own'>): Promise<GuardSource[]> {
  const guarded = (await knownTasks(invocation.run)).filter(({ definition }) => definition.guard);
  const host = hostOfMachine(invocation, machine);
  if (host !== undefined) {
    return guarded.filter((task) => task.hosts.includes(host)).map((task) => ({ task, host, own: true }));
  }
  if (kind !== 'remove') return [];
  return guarded.flatMap((task) => task.hosts.map((host) => ({ task, host, own: false })));
}

/** A guard must stand before its own task is reached, so it has to be found without running the playbook. */
export function warnIfUnseen({ run, step }: Invocation, { name }: TaskDefinition): void {
  if (run.outline.plays.some(({ tasks }) => tasks.some((framed) => framed.step === step && isKnown(framed)))) return;
  run.warn(`${name} cannot guard restarts and removals from an include that loops or has a templated name.`);
}

interface BoundGuard {
  item: Invocation;
  guard: Guard<unknown>;
  params: unknown;
  own: boolean;
}

/** The guards with their parameters as they are at this moment. */
async function boundGuards(invocation: Invocation, outage: Omit<Outage, 'own'>): Promise<BoundGuard[]> {
  const { run } = invocation;
  const lazyResults = await lazyResultsFor(run);
  const guards: BoundGuard[] = [];
  for (const { task, host, own } of await guardSources(invocation, outage)) {
    const { definition, step, frame } = task;
    const { guard } = definition;
    // For a machine that has left the inventory, one remaining host speaks for each kind of guard.
    if (!guard || (!own && guards.some((bound) => bound.guard === guard))) continue;
    try {
      for (const item of await expandLoop({ run, host, step, frame, lazyResults, purpose: 'apply' })) {
        if (!(await holds(item, item.frame.when))) continue;
        guards.push({ item, guard, own, params: await resolveParams(item, definition) });
      }
    } catch (error) {
      if (!(error instanceof Deferral)) throw error;
      const hint = 'Run the whole playbook first, so that what it needs exists.';
      throw new IchorError(`${definition.name} cannot guard ${outage.machine}: ${error.message}`, { hint });
    }
  }
  return guards;
}

async function guarded(invocation: Invocation, outage: Omit<Outage, 'own'>, work: () => Promise<void>): Promise<void> {
  const stand = async (guards: readonly BoundGuard[], moment: 'before' | 'after'): Promise<void> => {
    for (const { item, guard, params, own } of guards) {
      const ctx = await (await contextsFor(item, { onBehalfOf: invocation })).write();
      await guard[moment]?.(params, { ...outage, own }, ctx).finally(() => invocation.run.cache.forgetReads());
    }
  };
  const guards = await boundGuards(invocation, outage);
  await stand(guards, 'before');
  await work();
  // A restart may bring another address. A machine that is gone has none, so its guards keep what they knew.
  await stand(outage.kind === 'restart' ? await boundGuards(invocation, outage) : guards, 'after');
}

/** Runs `work` between the guards of the machine that it takes down. A failure ends all further outages. */
export async function duringOutage(
  invocation: Invocation,
  id: string,
  downtime: Downtime | undefined,
  work: () => Promise<void>,
): Promise<void> {
  if (!downtime) return work();
  const { kind, machine } = downtime;
  try {
    await (machine === undefined ? work() : guarded(invocation, { kind, machine }, work));
  } catch (error) {
    invocation.run.failedOutage = machine ?? id;
    throw error;
  }
}
