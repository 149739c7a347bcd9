import { IchorError, messageOf } from '../../common/errors.ts';
import { containsUnknown, UNKNOWN, type Vars } from '../../common/values.ts';
import type { TaskStep } from '../../playbook/types.ts';
import { NotYet } from '../../sdk/errors.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import { Computed } from '../../template/types.ts';
import { contextsFor } from '../context/context.ts';
import type { Site } from '../model/frame.ts';
import type { Run } from '../run-state.ts';
import { type Call, holds, ObservationNeeded } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { resolveParams } from '../scope/params.ts';
import type { Lookahead } from '../scope/variables.ts';
import { runTask } from '../task/run-task.ts';
import { knownTasks } from './known-tasks.ts';

/** A task's result, observed with no write and no event when something first reads it. */
function observedOnDemand(call: Call, name: string): Computed {
  let pending: Promise<void> | undefined;
  let observed: { value: unknown } | undefined;
  const observe = async (observing: readonly string[]): Promise<void> => {
    const { registered, error } = await runTask({ ...call, silent: true, observing });
    if (error !== undefined) {
      throw new IchorError(`${call.step.module} could not be observed for ${call.host}: ${messageOf(error)}`, {
        hint: error instanceof IchorError ? error.hint : undefined,
        cause: error,
      });
    }
    if (containsUnknown(registered)) call.run.incomplete = true;
    observed = { value: registered };
  };
  return new Computed(() => {
    if (observed) return observed.value;
    throw new ObservationNeeded(`${name} of ${call.host}`, (observing) => {
      pending ??= observe(observing);
      return pending;
    });
  });
}

/** Lets later tasks read the result of a task that does not run. */
export function registerOnDemand(call: Call): void {
  const { register } = call.step;
  if (register)
    call.run.variables.facts(call.host)[register] = observedOnDemand({ ...call, peers: undefined }, register);
}

export async function provide(call: Call, definition: TaskDefinition, params: unknown): Promise<void> {
  if (!definition.provide) return;
  const ctx = (await contextsFor(call)).read;
  Object.assign(call.run.variables.provided, await definition.provide(params, ctx));
}

/** Does for a step what must happen even though tags, a limit or `--start-at-task` leave it out for these hosts. */
export async function leaveOut(
  run: Run,
  { step, frame }: Site,
  hosts: readonly string[],
  provides = true,
): Promise<void> {
  if (step.kind === 'task' && frame.tags.includes('never')) return;
  if (hosts.length > 0) run.passedOver.add(step);
  if (step.kind !== 'task') return;
  const definition = await run.options.catalog.load(step.module);
  for (const host of hosts) {
    const call: Call = { run, host, step, frame };
    if (definition.kind === 'action') {
      if (run.options.destroy && step.register) run.variables.facts(host)[step.register] = UNKNOWN;
      continue;
    }
    registerOnDemand(call);
    if (provides && definition.provide) await provideLeftOut(call, definition);
  }
}

/** Ends a host's part in the run. The other hosts may go on to read of its machine, which is then not known. */
export async function dropFailedHost(run: Run, host: string): Promise<void> {
  run.failedHosts.add(host);
  const facts = run.variables.facts(host);
  for (const { step, definition, hosts } of await knownTasks(run)) {
    if (definition.machine && step.register && hosts.includes(host)) facts[step.register] ??= UNKNOWN;
  }
}

async function provideLeftOut(call: Call, definition: TaskDefinition): Promise<void> {
  try {
    for (const item of await expandLoop(call)) {
      if (await holds(item, item.frame.when)) await provide(item, definition, await resolveParams(item, definition));
    }
  } catch (error) {
    // The tasks that do run may not need it, and those that do will say what they lack.
    if (!(error instanceof NotYet)) call.run.warn(`${definition.name} provides nothing: ${messageOf(error)}`);
  }
}

/** Makes the results of tasks that have not run yet readable, each observed afresh. */
export async function lookaheadFor(run: Run): Promise<Lookahead> {
  const tasks: (Site<TaskStep> & { hosts: string[] })[] = await knownTasks(run);
  const byHost = new Map<string, Vars>();
  const lookahead: Lookahead = (host) => {
    const known = byHost.get(host);
    if (known) return known;
    const results: Vars = {};
    for (const { step, frame, hosts } of tasks) {
      if (!step.register || !hosts.includes(host)) continue;
      results[step.register] ??= observedOnDemand({ run, host, step, frame, lookahead }, step.register);
    }
    byHost.set(host, results);
    return results;
  };
  return lookahead;
}
