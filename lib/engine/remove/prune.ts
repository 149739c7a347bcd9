import { relative } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import type { Outcome } from '../model/outcome.ts';
import type { Invocation, Resource, Run } from '../model/run.ts';
import { type KnownTask, knownTasks } from '../outline/known-tasks.ts';
import { lazyResultsFor } from '../outline/lazy-results.ts';
import { holds } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { resolveResource } from '../task/invoke.ts';
import { noteUnwanted } from './managed.ts';
import { inStages, listMarked, type Removal, RemovalPlan } from './plan-removal.ts';
import { undecidedStep } from './prune-safety.ts';
import { removeInOrder } from './remove.ts';

/** The ids of all that these tasks name, for every host and whatever the tags or the limit. */
async function wantedIds(run: Run, tasks: readonly KnownTask[]): Promise<Set<string>> {
  const lazyResults = await lazyResultsFor(run);
  const ids = new Set([...run.claims.keys(), ...run.managed.map(({ id }) => id)]);
  for (const { step, frame, definition, hosts } of tasks) {
    for (const host of hosts) {
      for (const item of await expandLoop({ run, host, step, frame, lazyResults, purpose: 'observe' })) {
        // What a false `when` passes over is unmanaged rather than unwanted, as far as it can be named.
        const runs = await holds(item, item.frame.when);
        const task = await resolveResource(item, definition).catch((error: unknown) => {
          if (runs) throw error;
        });
        if (task) ids.add(task.id);
      }
    }
  }
  return ids;
}

/** What bears the cluster's mark but is not in the playbook, in the playbook's order. */
async function findUnwanted(invocation: Invocation, only: readonly string[] | undefined): Promise<Resource[]> {
  const { run } = invocation;
  const { catalog, inventory, destroy } = run.options;
  const known = await knownTasks(run);
  const definitions = new Set<TaskDefinition>();
  for (const name of only ?? []) {
    const definition = await catalog.load(name);
    if (definition.kind !== 'task' || !definition.list) throw new IchorError(`prune cannot list what ${name} makes`);
    definitions.add(definition);
  }
  for (const { definition } of only ? [] : known) if (definition.list) definitions.add(definition);

  const marked = (await Promise.all([...definitions].map((definition) => listMarked(invocation, definition)))).flat();
  // In the usual run every marked thing was just converged, and nothing more need be worked out.
  const unclaimed = marked.filter(({ id, definition, params }) => {
    const machine = definition.machine?.(params);
    return !run.claims.has(id) && (destroy || machine === undefined || !inventory.has(machine));
  });
  if (unclaimed.length === 0) return [];
  const unseen = await undecidedStep(invocation, definitions);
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
  invocation: Invocation,
  only: readonly string[] | undefined,
): Promise<Pick<Outcome, 'changes' | 'held'>> {
  const { run } = invocation;
  if (run.options.destroy) {
    if (run.options.selection.limit === undefined) noteUnwanted(run, await findUnwanted(invocation, only));
    return { changes: [], held: [] };
  }
  const plan = new RemovalPlan();
  for (const stage of inStages(await findUnwanted(invocation, only))) {
    const [unobserved] = await plan.add(stage);
    if (unobserved) throw unobserved.error;
  }
  // What a machine that stays may still use, such as its port, stays too. Another machine does not.
  const goesRegardless = ({ resource }: Removal): boolean => resource.definition.machine !== undefined;
  const outcomes = [...(await removeInOrder(run, plan, { width: 1, goesRegardless })).outcomes.values()];
  run.signal.throwIfAborted();
  const failed = outcomes.find(({ status }) => status === 'failed');
  if (failed) throw failed.error;
  return { changes: outcomes.flatMap(({ changes }) => changes), held: outcomes.flatMap(({ held }) => held) };
}
