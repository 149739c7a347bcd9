// Finds the guards that answer for a machine.
import { IchorError } from '../../common/errors.ts';
import type { Guard, Outage, TaskDefinition } from '../../sdk/task.ts';
import { Deferral, hostOfMachine } from '../model/invocation.ts';
import type { Invocation, LazyResults } from '../model/run.ts';
import { isKnown, type KnownTask, knownTasks } from '../outline/known-tasks.ts';
import { lazyResultsFor } from '../outline/lazy-results.ts';
import { holds, mayHold } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { resolveParams } from '../scope/params.ts';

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

export interface BoundGuard {
  item: Invocation;
  guard: Guard<unknown>;
  params: unknown;
  own: boolean;
}

/** The guards with their parameters as they are at this moment. */
export async function boundGuards(
  invocation: Invocation,
  outage: Omit<Outage, 'own'>,
  given?: LazyResults,
): Promise<BoundGuard[]> {
  const { run } = invocation;
  const lazyResults = given ?? (await lazyResultsFor(run));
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

export async function isGuarded(invocation: Invocation, machine: string): Promise<boolean> {
  for (const { task, host } of await guardSources(invocation, { kind: 'restart', machine })) {
    const { step, frame } = task;
    const guarding: Invocation = { run: invocation.run, host, step, frame, purpose: 'apply' };
    if (await mayHold(guarding, frame.when).catch(() => true)) return true;
  }
  return false;
}

/** The hosts whose machines their cluster can best spare, and how many of those may be down together. */
export async function sparesAmong(
  invocation: Invocation,
  hosts: readonly string[],
): Promise<{ spares: string[]; width: number }> {
  const lazyResults = await lazyResultsFor(invocation.run);
  const spare = new Map<string, BoundGuard[]>();
  for (const machine of hosts) {
    // A guard that cannot be bound says so when its machine's turn comes.
    const guards = await boundGuards(invocation, { kind: 'restart', machine }, lazyResults).catch(() => []);
    if (guards.some(({ guard, params }) => guard.isSpare?.(params))) spare.set(machine, guards);
  }
  const widths = [...spare.values()].flat().map(({ guard, params }) => guard.together?.(params, spare.size) ?? 1);
  return { spares: [...spare.keys()], width: Math.min(spare.size || 1, ...widths) };
}
