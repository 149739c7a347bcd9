// Results of tasks that have not run, observed when something first reads them.

import { IchorError, messageOf } from '../../common/errors.ts';
import { containsUnknown, type Vars } from '../../common/values.ts';
import type { IncludeStep } from '../../playbook/types.ts';
import { Computed } from '../../template/types.ts';
import type { FramedStep } from '../model/frame.ts';
import { ObservationNeeded } from '../model/invocation.ts';
import type { Invocation, LazyResults, Run } from '../model/run.ts';
import { mayHold } from '../scope/evaluate.ts';
import { knownTasks } from './known-tasks.ts';

/** A value that templates can read once `load` has given it. They cannot wait, so until then they are abandoned. */
function onDemand(key: string, load: (observing: readonly string[]) => Promise<unknown>): Computed {
  let pending: Promise<void> | undefined;
  let loaded: { value: unknown } | undefined;
  return new Computed(() => {
    if (loaded) return loaded.value;
    throw new ObservationNeeded(key, (observing) => {
      pending ??= load(observing).then((value) => {
        loaded = { value };
      });
      return pending;
    });
  });
}

async function observedResult(invocation: Invocation, observing: readonly string[]): Promise<unknown> {
  const { run, step, host } = invocation;
  const { registered, error } = await run.observe({ ...invocation, peers: undefined, observing });
  if (error !== undefined) {
    throw new IchorError(`${step.module} could not be observed for ${host}: ${messageOf(error)}`, {
      hint: error instanceof IchorError ? error.hint : undefined,
      cause: error,
    });
  }
  if (containsUnknown(registered)) run.incomplete = true;
  return registered;
}

/** Lets later tasks read the result of a task that does not run. `within` is the innermost include around it. */
export function registerOnDemand(invocation: Invocation, within?: FramedStep<IncludeStep>): void {
  const { run, host } = invocation;
  const { register } = invocation.step;
  if (!register) return;
  const facts = run.variables.facts(host);
  const former = facts[register];
  facts[register] = onDemand(`${register} of ${host}`, async (observing) => {
    if (!within || (await mayHold({ ...invocation, ...within, observing }, within.frame.when))) {
      return observedResult(invocation, observing);
    }
    // Unlike a task that is skipped, an include that is not entered registers nothing.
    if (former === undefined) delete facts[register];
    else facts[register] = former;
    return undefined;
  });
}

/** Makes the results of tasks that have not run yet readable, each observed afresh. */
export async function lazyResultsFor(run: Run): Promise<LazyResults> {
  const tasks = await knownTasks(run);
  const byHost = new Map<string, Vars>();
  const lazyResults: LazyResults = (host) => {
    const known = byHost.get(host);
    if (known) return known;
    const results: Vars = {};
    for (const { step, frame, hosts } of tasks) {
      if (!step.register || !hosts.includes(host)) continue;
      const invocation: Invocation = { run, host, step, frame, lazyResults, purpose: 'observe' };
      results[step.register] ??= onDemand(`${step.register} of ${host}`, (by) => observedResult(invocation, by));
    }
    byHost.set(host, results);
    return results;
  };
  return lazyResults;
}
