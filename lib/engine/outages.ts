import { IchorError } from '../common/errors.ts';
import { type Call, Deferral, holds } from './call.ts';
import { contextsFor } from './context.ts';
import { type Change, deletesMachine } from './contract/change.ts';
import type { Outage } from './contract/task.ts';
import { type KnownTask, knownTasks } from './known-tasks.ts';
import { lookaheadFor } from './left-out.ts';
import { expandLoop } from './loop.ts';
import { resolveParams } from './params.ts';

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

async function runGuards(call: Call, moment: 'before' | 'after', outage: Omit<Outage, 'own'>): Promise<void> {
  const { run } = call;
  const lookahead = await lookaheadFor(run);
  const answered = new Set<string>();
  for (const { task, host, own } of await postsFor(call, outage)) {
    const { definition } = task;
    const hook = definition.guard?.[moment];
    // For a machine that has left the inventory, one remaining host speaks for each kind of guard.
    if (!hook || (!own && answered.has(definition.name))) continue;
    try {
      for (const item of await expandLoop({ run, host, step: task.step, frame: task.frame, lookahead })) {
        if (!(await holds(item, item.frame.when))) continue;
        const params = await resolveParams(item, definition);
        await hook(params, { ...outage, own }, await (await contextsFor(item, { onBehalfOf: call })).write());
        answered.add(definition.name);
      }
    } catch (error) {
      if (!(error instanceof Deferral)) throw error;
      throw new IchorError(
        `${definition.name} cannot guard the ${outage.kind} of ${outage.machine}: ${error.message}`,
        {
          hint: 'Run the whole playbook first, so that what it needs exists.',
        },
      );
    } finally {
      run.resources.forgetReads();
    }
  }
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
    if (machine !== undefined) await runGuards(call, 'before', { kind, machine });
    await work();
    if (machine !== undefined) await runGuards(call, 'after', { kind, machine });
  } catch (error) {
    call.run.failedOutage = machine ?? id;
    throw error;
  }
}
