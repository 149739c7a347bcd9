import { relative } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import type { Change } from '../../sdk/change.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { type KnownTask, knownTasks } from '../outline/known-tasks.ts';
import { lookaheadFor } from '../outline/lazy-results.ts';
import { converge } from '../reconcile/reconcile.ts';
import type { Run } from '../run-state.ts';
import { type Call, holds, type Resolved } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { parseParams } from '../scope/params.ts';
import { resolveTask } from '../task/invoke.ts';
import { blindSpot } from './prune-safety.ts';

/** The ids of all that these tasks name, for every host and whatever the tags or the limit. */
async function wantedIds(run: Run, tasks: readonly KnownTask[]): Promise<Set<string>> {
  const lookahead = await lookaheadFor(run);
  const ids = new Set([...run.claims.keys(), ...run.managed.map(({ id }) => id)]);
  for (const { step, frame, definition, hosts } of tasks) {
    for (const host of hosts) {
      for (const item of await expandLoop({ run, host, step, frame, lookahead, silent: true })) {
        // What a false `when` passes over is unmanaged rather than unwanted, as far as it can be named.
        const runs = await holds(item, item.frame.when);
        const task = await resolveTask(item, definition).catch((error: unknown) => {
          if (runs) throw error;
        });
        if (task) ids.add(task.id);
      }
    }
  }
  return ids;
}

/** All of one task's kind that bears the cluster's mark. */
export async function listMarked(call: Call, definition: TaskDefinition): Promise<Resolved[]> {
  const listed = (await definition.list?.((await contextsFor(call)).read)) ?? [];
  const pruning = { ...call, peers: undefined, pruning: true };
  return Promise.all(listed.map((args) => resolveTask(pruning, definition, parseParams(call, definition, args))));
}

/** What bears the cluster's mark but is not in the playbook, in the playbook's order. */
async function findUnwanted(call: Call, only: readonly string[] | undefined): Promise<Resolved[]> {
  const { run } = call;
  const { catalog, inventory, destroy } = run.options;
  const known = await knownTasks(run);
  const definitions = new Set<TaskDefinition>();
  for (const name of only ?? []) {
    const definition = await catalog.load(name);
    if (definition.kind !== 'task' || !definition.list) throw new IchorError(`prune cannot list what ${name} makes`);
    definitions.add(definition);
  }
  for (const { definition } of only ? [] : known) if (definition.list) definitions.add(definition);

  const marked = (await Promise.all([...definitions].map((definition) => listMarked(call, definition)))).flat();
  // In the usual run every marked thing was just converged, and nothing more need be worked out.
  const unclaimed = marked.filter(({ id, definition, params }) => {
    const machine = definition.machine?.(params);
    return !run.claims.has(id) && (destroy || machine === undefined || !inventory.has(machine));
  });
  if (unclaimed.length === 0) return [];
  const unseen = await blindSpot(call, definitions);
  if (unseen) {
    const where = `${relative('.', unseen.position.file)}:${unseen.position.line}`;
    run.warn(`Nothing is pruned: ${where} has not run for all its hosts, and may decide what the playbook wants.`);
    return [];
  }
  const makers = known.filter(({ definition }) => definitions.has(definition));
  const wanted = await wantedIds(run, makers).catch((error: unknown) => {
    if (destroy || run.failedHosts.size === 0) throw error;
    run.warn(
      `Nothing is pruned: ${[...run.failedHosts].join(', ')} failed, so not all that the playbook wants is known.`,
    );
  });
  const unwanted = wanted ? unclaimed.filter(({ id }) => !wanted.has(id)) : [];

  const machines = marked.filter(({ definition }) => definition.machine);
  if (!destroy && machines.length > 0 && machines.every((machine) => unwanted.includes(machine))) {
    throw new IchorError(
      `the inventory names none of this cluster's ${machines.length} machines, so nothing is pruned`,
      {
        hint: 'Check -i and cluster_name. To remove the whole cluster, use "ichor destroy".',
      },
    );
  }
  return unwanted;
}

export async function prune(
  call: Call,
  only: readonly string[] | undefined,
): Promise<{ changes: Change[]; held: Change[] }> {
  const { run } = call;
  const changes: Change[] = [];
  const held: Change[] = [];
  if (run.options.destroy) {
    for (const task of run.options.selection.limit === undefined ? await findUnwanted(call, only) : []) {
      // Beside its own kind, so that it goes after whatever may still use it.
      const lastOfKind = run.managed.findLastIndex(({ definition }) => definition === task.definition);
      run.managed.splice(lastOfKind < 0 ? run.managed.length : lastOfKind + 1, 0, task);
    }
    return { changes, held };
  }
  const leaving = new Set<string>();
  for (const task of (await findUnwanted(call, only)).reverse()) {
    // What a machine that stays may still use, such as its port, stays too.
    if (held.length > 0 && !task.definition.machine) continue;
    const outcome = await converge(task, { remove: true, leaving });
    if (outcome.status === 'failed') throw outcome.error;
    if (outcome.status === 'changed') leaving.add(task.id);
    changes.push(...outcome.changes);
    held.push(...outcome.held);
  }
  return { changes, held };
}
