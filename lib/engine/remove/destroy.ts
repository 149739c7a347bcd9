import { type Change, changeKey, deletesMachine } from '../../sdk/change.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { knownTasks } from '../outline/known-tasks.ts';
import { provide, registerOnDemand } from '../outline/lazy-results.ts';
import { isNarrowed } from '../outline/selection.ts';
import { converge, look } from '../reconcile/reconcile.ts';
import type { Run } from '../run-state.ts';
import {
  type Call,
  flagSetting,
  holds,
  identityOf,
  type Outcome,
  outcomeOf,
  type Resolved,
} from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { clusterName } from '../scope/task-variables.ts';
import { outcomeOfError, resolveTask } from '../task/invoke.ts';
import { reportOutcome } from '../task/report.ts';
import { listMarked } from './prune.ts';

interface Removal {
  task: Resolved;
  changes: Change[];
}

/** What is made once for a whole play is also needed by the hosts that a limit spares. */
async function servesSparedHosts(call: Call): Promise<boolean> {
  const { all, limited } = call.run.hostsOf(call.frame.play);
  return limited.length < all.length && (await flagSetting(call, 'run_once', call.frame.keywords.runOnce)) === true;
}

/** Destroy's way forwards: notes what a step manages. Gives false if that could not be worked out. */
export async function noteManaged(call: Call, definition: TaskDefinition): Promise<boolean> {
  const { run } = call;
  registerOnDemand(call);
  const goesWithMachine = definition.lifetime === 'inside' && run.managed.some((task) => task.definition.machine);
  const removable = definition.remove !== undefined && !goesWithMachine && !(await servesSparedHosts(call));
  if (!removable && !definition.provide) return true;
  try {
    for (const item of await expandLoop({ ...call, peers: undefined })) {
      if (!(await holds(item, item.frame.when))) continue;
      const task = await resolveTask(item, definition);
      if (removable && !run.managed.some(({ id }) => id === task.id)) run.managed.push(task);
      await provide(item, definition, task.params).catch((error: unknown) => {
        // A bastion that is down must not stop its cluster from being destroyed.
        if (outcomeOfError(call, error).status === 'failed')
          run.warn(`${definition.name} provides nothing: ${String(error)}`);
      });
    }
    return true;
  } catch (error) {
    const outcome = outcomeOfError(call, error);
    await reportOutcome(call, outcome);
    return outcome.status !== 'failed';
  }
}

/** The managed resources, last first, in groups that one step made and that can go together. */
function stages(run: Run): Resolved[][] {
  const ordered = [...run.managed].reverse();
  const isCredential = ({ definition }: Resolved): boolean => definition.lifetime === 'credential';
  const groups: Resolved[][] = [];
  for (const task of [...ordered.filter((task) => !isCredential(task)), ...ordered.filter(isCredential)]) {
    const last = groups.at(-1)?.[0];
    const together = last?.call.step === task.call.step && last.definition === task.definition;
    if (together && task.definition.machine) groups.at(-1)?.push(task);
    else groups.push([task]);
  }
  return groups;
}

/** The names of the cluster's machines that this destroy leaves. */
async function remainingMachines(run: Run, leaving: ReadonlySet<string>): Promise<string[]> {
  const makers = new Map(run.managed.map(({ definition, call }) => [definition, call]));
  const remaining: string[] = [];
  for (const [definition, call] of makers) {
    if (!definition.machine) continue;
    for (const { id, params } of await listMarked(call, definition)) {
      if (!leaving.has(id)) remaining.push(definition.machine(params));
    }
  }
  return remaining;
}

interface Teardown {
  stages: Removal[][];
  /** Whether the cluster's last machine goes, or has gone. */
  whole: boolean;
}

/** Observes everything, last first, to list what will go. Gives undefined if something could not be observed. */
async function rehearse(run: Run): Promise<Teardown | undefined> {
  const leaving = new Set<string>();
  const planned: Removal[][] = [];
  let failed = false;
  const observe = async (task: Resolved): Promise<Removal[]> => {
    try {
      const { read } = await contextsFor(task.call, { removing: true, leaving });
      return [{ task, changes: (await look(task, read)).changes }];
    } catch (error) {
      const outcome = outcomeOfError(task.call, error);
      failed ||= outcome.status === 'failed';
      await reportOutcome(task.call, { ...outcome, id: task.id });
      return [];
    }
  };

  let whole: boolean | undefined;
  const isWhole = async (): Promise<boolean> => {
    const remaining = await remainingMachines(run, leaving);
    if (remaining.length > 0) run.warn(`Credentials and secrets are kept for ${remaining.join(', ')}.`);
    return remaining.length === 0 && run.managed.some(({ definition }) => definition.machine);
  };
  for (const stage of stages(run)) {
    if (stage[0]?.definition.lifetime === 'credential') {
      whole ??= await isWhole();
      const makesMachines = run.managed.some(({ definition }) => definition.machine);
      if (!whole && (makesMachines || isNarrowed(run.options.selection))) continue;
    }
    const removals = (await Promise.all(stage.map((task) => run.forks(() => observe(task))))).flat();
    if (failed) return undefined;
    for (const { task, changes } of removals) if (changes.length > 0) leaving.add(task.id);
    planned.push(removals);
  }
  return { stages: planned, whole: whole ?? (await isWhole()) };
}

async function removeOne({ task, changes }: Removal, whole: boolean): Promise<Outcome> {
  const { run } = task.call;
  if (changes.length === 0) return outcomeOf('ok');
  if (run.options.check) return outcomeOf('changed', { changes });
  const identity = identityOf(task.call);
  run.inFlight.add(identity);
  run.options.emit({ event: 'start', ...identity, position: task.call.step.position });
  try {
    return await converge(task, { remove: true, unguarded: whole, only: new Set(changes.map(changeKey)) });
  } catch (error) {
    return outcomeOf('failed', { error });
  } finally {
    run.inFlight.delete(identity);
  }
}

async function consented(run: Run, changes: Change[]): Promise<boolean> {
  if (run.options.check || run.options.plan || changes.length === 0) return true;
  const machines = changes.filter(deletesMachine).length;
  await run.consent.ask(
    changes,
    () => `Remove all this${machines ? `, with ${machines} machines and their disks` : ''}? [y/N] `,
  );
  return changes.every((change) => run.consent.allows(change));
}

/** Destroy's way backwards. Gives false if anything failed. */
export async function removeManaged(run: Run): Promise<boolean> {
  const { options } = run;
  const teardown = await rehearse(run);
  if (!teardown) return false;
  const removals = teardown.stages.flat();
  const changes = removals.flatMap((removal) => removal.changes);
  options.emit({ event: 'removals', changes });

  if (!(await consented(run, changes))) {
    await reportHeld(removals, `needs ${run.consent.flagFor(changes)}`);
    return true;
  }

  for (const [index, stage] of teardown.stages.entries()) {
    if (options.signal.aborted) return true;
    const outcomes = await Promise.all(
      stage.map((removal) =>
        run.forks(async () => {
          const start = performance.now();
          const outcome = await removeOne(removal, teardown.whole);
          await reportOutcome(
            removal.task.call,
            { ...outcome, id: removal.task.id },
            { ms: performance.now() - start },
          );
          return outcome.status;
        }),
      ),
    );
    // What stays may need all that was made before it.
    if (outcomes.includes('failed')) return false;
    if (outcomes.includes('held')) {
      await leaveRest(run, teardown, index);
      return true;
    }
  }

  if (teardown.whole && !options.check) await retireSecrets(run, removals);
  return true;
}

async function reportHeld(removals: readonly Removal[], reason: string): Promise<void> {
  for (const { task, changes: held } of removals) {
    if (held.length > 0) await reportOutcome(task.call, outcomeOf('held', { held, reason, id: task.id }));
  }
}

/** Says what stays from the stage that was held on. If that is only credentials, the cluster itself is gone. */
async function leaveRest(run: Run, { stages, whole }: Teardown, held: number): Promise<void> {
  await reportHeld(stages.slice(held + 1).flat(), 'what was held before it may need it');
  const left = stages.slice(held).flat();
  if (!whole || left.some(({ task }) => task.definition.lifetime !== 'credential')) return;
  const resources = new Set(left.flatMap(({ changes }) => changes.map(({ resource }) => resource)));
  run.notes.add(`No machine remains. Still there: ${[...resources].join(', ')}.`);
  await retireSecrets(run, stages.slice(0, held).flat());
}

async function retireSecrets(run: Run, done: readonly Removal[]): Promise<void> {
  // A credential that was held, or that tags left out, still works, and its secret cannot be read back.
  const gone = new Set(done.map(({ task }) => task.call.step));
  const keep = (await knownTasks(run)).flatMap(({ step, definition }) =>
    gone.has(step) ? [] : (definition.secretFiles ?? []),
  );
  const machines = run.managed.filter(({ definition }) => definition.machine);
  for (const cluster of new Set(await Promise.all(machines.map(({ call }) => clusterName(call))))) {
    const place = cluster === undefined ? undefined : await run.secrets(cluster).retire(keep);
    if (place !== undefined) run.notes.add(`The secrets of ${cluster} were moved to ${place}`);
  }
}
