import { asList, isUnknown, type Unknown, type Vars } from '../../common/values.ts';
import type { TaskStep } from '../../playbook/types.ts';
import type { Frame } from '../model/frame.ts';
import { leaveOut } from '../outline/lazy-results.ts';
import { noteManaged } from '../remove/destroy.ts';
import type { Run } from '../run-state.ts';
import { type Call, flagSetting, numberSetting, type Peers, setting } from '../scope/evaluate.ts';
import { runTask } from '../task/run-task.ts';

/** A host on its way through the steps. Includes give hosts frames of their own. */
export interface Lane {
  host: string;
  frame: Frame;
}

export interface StepResult {
  /** The failed hosts, each with its result. */
  failures: Map<string, Vars | Unknown>;
  /** The handlers that each host notified. */
  notified: Map<string, string[]>;
  /** The hosts whose `when` was false. */
  skipped: Set<string>;
}

/** Plans the step for every host without writing, and gives the first for which that fails. */
async function survey(calls: readonly Call[]): Promise<string | undefined> {
  const failed = await Promise.all(
    calls.map(async (call) => {
      const { error } = await runTask({ ...call, silent: true });
      return error === undefined ? undefined : call.host;
    }),
  );
  return failed.find((host) => host !== undefined);
}

async function notifications(items: readonly Call[]): Promise<string[]> {
  const names = await Promise.all(items.map((item) => setting(item, 'notify', item.frame.keywords.notify)));
  return names.flatMap(asList).flat().map(String);
}

/** Runs one task on all the lanes at once, within the limits of `--forks` and `throttle`. */
export async function runTaskStep(run: Run, step: TaskStep, lanes: readonly Lane[]): Promise<StepResult> {
  const result: StepResult = { failures: new Map(), notified: new Map(), skipped: new Set() };
  const all = lanes.map(({ host, frame }): Call => ({ run, host, step, frame }));
  const [first] = all;
  if (!first) return result;
  const definition = await run.options.catalog.load(step.module);
  const hosts = lanes.map(({ host }) => host);

  if (run.options.destroy && definition.kind === 'task') {
    for (const call of all) if (!(await noteManaged(call, definition))) result.failures.set(call.host, {});
    return result;
  }
  if (run.options.destroy && definition.kind === 'action' && definition.affects !== 'variables') {
    await leaveOut(run, first, hosts);
    return result;
  }

  const { runOnce, throttle } = first.frame.keywords;
  const once = (definition.kind === 'action' && definition.once) || (await flagSetting(first, 'run_once', runOnce));
  const calls = once ? [{ ...first, sharedWith: hosts }] : all;
  const width = await numberSetting(first, 'throttle', throttle);

  let surveyed: Promise<string | undefined> | undefined;
  const running: Promise<void>[] = [];
  const runOne = async (call: Call, index: number): Promise<void> => {
    if (run.options.signal.aborted) return;
    const peers: Peers = {
      earlier: () => Promise.allSettled(running.slice(0, index)),
      async survey() {
        surveyed ??= survey(calls);
        const blocker = await surveyed;
        // A host whose own loop is at fault goes on, to report the fault.
        return blocker === call.host ? undefined : blocker;
      },
    };
    const { registered, changed, skipped, ran, error } = await runTask({ ...call, peers });
    for (const host of call.sharedWith ?? [call.host]) {
      if (step.register) run.variables.facts(host)[step.register] = registered;
      if (skipped) result.skipped.add(host);
      if (error !== undefined) result.failures.set(host, isUnknown(registered) ? {} : registered);
    }
    if (changed && call.frame.keywords.notify) {
      const names = await notifications(ran);
      for (const host of call.sharedWith ?? [call.host]) result.notified.set(host, names);
    }
  };
  for (const [index, call] of calls.entries()) {
    const forked = (): Promise<void> => run.forks(() => runOne(call, index));
    running.push(width ? run.inTurn(step, forked, width) : forked());
  }
  await Promise.all(running);
  return result;
}
