import { asList, isUnknown } from '../../common/values.ts';
import type { TaskStep } from '../../playbook/types.ts';
import type { HostFrame } from '../model/frame.ts';
import type { Invocation, Peers, Run, StepResult } from '../model/run.ts';
import { flagSetting, numberSetting, setting } from '../scope/evaluate.ts';
import { runTask } from '../task/run-task.ts';

export function noResult(): StepResult {
  return { failures: new Map(), notified: new Map(), skipped: new Set() };
}

/** Plans the step for every host without writing, and gives the first for which that fails. */
async function planAllHosts(invocations: readonly Invocation[]): Promise<string | undefined> {
  const failed = await Promise.all(
    invocations.map(async (invocation) => {
      const { error } = await invocation.run.observe(invocation);
      return error === undefined ? undefined : invocation.host;
    }),
  );
  return failed.find((host) => host !== undefined);
}

async function notifications(items: readonly Invocation[]): Promise<string[]> {
  const names = await Promise.all(items.map((item) => setting(item, 'notify', item.frame.keywords.notify)));
  return names.flatMap(asList).flat().map(String);
}

/** Runs one task on all the hosts at once, within the limits of `--forks` and `throttle`. */
export async function runTaskStep(run: Run, step: TaskStep, hostFrames: readonly HostFrame[]): Promise<StepResult> {
  const result = noResult();
  const all = hostFrames.map(({ host, frame }): Invocation => ({ run, host, step, frame, purpose: 'apply' }));
  const [first] = all;
  if (!first) return result;
  const definition = await run.options.catalog.load(step.module);
  const hosts = hostFrames.map(({ host }) => host);

  const { runOnce, throttle } = first.frame.keywords;
  const isRunOnce = await flagSetting(first, 'run_once', runOnce);
  const once = isRunOnce || (definition.kind === 'action' && definition.once);
  // As in Ansible, the whole batch gets the result, also the hosts that are elsewhere in the play.
  const batch = isRunOnce && first.frame.play.strategy === 'linear' ? run.variables.progress.members : [];
  const invocations = once ? [{ ...first, sharedWith: [...new Set([...hosts, ...batch])] }] : all;
  const width = await numberSetting(first, 'throttle', throttle);

  let planned: Promise<string | undefined> | undefined;
  const running: Promise<void>[] = [];
  const atStep = invocations.map(({ host }) => host);
  const throttled = width ? run.queue(step, width) : undefined;
  const limits = throttled ? [throttled, run.forks] : [run.forks];
  const runOne = async (invocation: Invocation, index: number): Promise<void> => {
    if (run.signal.aborted) return;
    const peers: Peers = {
      earlier: () => Promise.allSettled(running.slice(0, index)),
      hosts: atStep,
      async finished(others) {
        const places = others.map((host) => atStep.indexOf(host));
        // A host that is listed later may still need this one's place.
        const lent = places.some((place) => place > index) ? limits : [];
        for (const limit of lent) limit.concurrency += 1;
        await Promise.allSettled(places.map((place) => running[place]));
        for (const limit of lent) limit.concurrency -= 1;
      },
      async planAllHosts() {
        planned ??= planAllHosts(invocations);
        const blocker = await planned;
        // A host whose own loop is at fault goes on, to report the fault.
        return blocker === invocation.host ? undefined : blocker;
      },
    };
    const { registered, changed, skipped, ran, error } = await runTask({ ...invocation, peers });
    for (const host of invocation.sharedWith ?? [invocation.host]) {
      if (step.register) run.variables.facts(host)[step.register] = registered;
      if (skipped) result.skipped.add(host);
      if (error !== undefined) result.failures.set(host, isUnknown(registered) ? {} : registered);
    }
    if (changed && invocation.frame.keywords.notify) result.notified.set(invocation.host, await notifications(ran));
  };
  for (const [index, invocation] of invocations.entries()) {
    const forked = (): Promise<void> => run.forks(() => runOne(invocation, index));
    running.push(throttled ? throttled(forked) : forked());
  }
  await Promise.all(running);
  return result;
}
