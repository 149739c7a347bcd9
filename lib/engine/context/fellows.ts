import type { Step, TaskStep } from '../../playbook/types.ts';
import type { Invocation } from '../model/run.ts';
import { knownTasks } from '../outline/known-tasks.ts';
import { hostsOf } from '../outline/selection.ts';
import { holds } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { resolveParams } from '../scope/params.ts';

async function resolveForAll({ run, frame, lazyResults }: Invocation<Step>, step: TaskStep): Promise<unknown[]> {
  const definition = await run.options.catalog.load(step.module);
  const all: unknown[] = [];
  // An item of a loop has its variables in its frame, and the outline has the frame from before that.
  const outlined = (await knownTasks(run)).find((task) => task.step === step)?.frame ?? frame;
  for (const host of hostsOf(run, frame.play).all) {
    for (const item of await expandLoop({ run, host, step, frame: outlined, lazyResults, purpose: 'observe' })) {
      if (await holds(item, item.frame.when)) all.push(await resolveParams(item, definition));
    }
  }
  return all;
}

/** The parameters that the invocation's task has for each host of its play. */
export async function fellowsOf(invocation: Invocation<Step>): Promise<unknown[]> {
  const { run, step } = invocation;
  if (step.kind !== 'task') return [];
  return run.cache.shared(`fellows of ${JSON.stringify(step.position)}`, () => resolveForAll(invocation, step));
}
