import { IchorError } from '../../common/errors.ts';
import { type Change, deletesMachine } from '../../sdk/change.ts';
import type { Guard, Outage, TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { isKnown, type KnownTask, knownTasks } from '../outline/known-tasks.ts';
import { lookaheadFor } from '../outline/lazy-results.ts';
import { type Call, Deferral, holds } from '../scope/evaluate.ts';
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

interface Post {
  task: KnownTask;
  host: string;
  own: boolean;
}

/** The guards that answer for a machine, each with the host whose parameters it is given. */
async function postsFor(call: Call, { kind, machine }: Omit<Outage, 'own'>): Promise<Post[]> {
  const guarded = (await knownTasks(call.run)).filter(({ definition }) => definition.guard);
  const listed = call.run.options.inventory.has(machine);
  if (listed || !call.pruning) {
    const host = listed ? machine : call.host;
    return guarded.filter((task) => task.hosts.includes(host)).map((task) => ({ task, host, own: true }));
  }
  if (kind !== 'remove') return [];
  return guarded.flatMap((task) => task.hosts.map((host) => ({ task, host, own: false })));
}

/** A guard must stand before its own task is reached, so it has to be found without running the playbook. */
export function warnIfUnseen({ run, step }: Call, { name }: TaskDefinition): void {
  if (run.outline.plays.some(({ sites }) => sites.some((site) => site.step === step && isKnown(site)))) return;
  run.warn(`${name} cannot guard restarts and removals from an include that loops or has a templated name.`);
}

interface Watch {
  item: Call;
  guard: Guard<unknown>;
  params: unknown;
  own: boolean;
}

/** The guards with their parameters as they are at this moment. */
async function watchesFor(call: Call, outage: Omit<Outage, 'own'>): Promise<Watch[]> {
  const { run } = call;
  const lookahead = await lookaheadFor(run);
  const watches: Watch[] = [];
  for (const { task, host, own } of await postsFor(call, outage)) {
    const { definition, step, frame } = task;
    const { guard } = definition;
    // For a machine that has left the inventory, one remaining host speaks for each kind of guard.
    if (!guard || (!own && watches.some((watch) => watch.guard === guard))) continue;
    try {
      for (const item of await expandLoop({ run, host, step, frame, lookahead })) {
        if (!(await holds(item, item.frame.when))) continue;
        watches.push({ item, guard, own, params: await resolveParams(item, definition) });
      }
    } catch (error) {
      if (!(error instanceof Deferral)) throw error;
      const hint = 'Run the whole playbook first, so that what it needs exists.';
      throw new IchorError(`${definition.name} cannot guard ${outage.machine}: ${error.message}`, { hint });
    }
  }
  return watches;
}

async function guarded(call: Call, outage: Omit<Outage, 'own'>, work: () => Promise<void>): Promise<void> {
  const stand = async (watches: readonly Watch[], moment: 'before' | 'after'): Promise<void> => {
    for (const { item, guard, params, own } of watches) {
      const ctx = await (await contextsFor(item, { onBehalfOf: call })).write();
      await guard[moment]?.(params, { ...outage, own }, ctx).finally(() => call.run.resources.forgetReads());
    }
  };
  const watches = await watchesFor(call, outage);
  await stand(watches, 'before');
  await work();
  // A restart may bring another address. A machine that is gone has none, so its guards keep what they knew.
  await stand(outage.kind === 'restart' ? await watchesFor(call, outage) : watches, 'after');
}

/** Runs `work` between the guards of the machine that it takes down. A failure ends all further outages. */
export async function duringOutage(
  call: Call,
  id: string,
  downtime: Downtime | undefined,
  work: () => Promise<void>,
): Promise<void> {
  if (!downtime) return work();
  const { kind, machine } = downtime;
  try {
    await (machine === undefined ? work() : guarded(call, { kind, machine }, work));
  } catch (error) {
    call.run.failedOutage = machine ?? id;
    throw error;
  }
}
