import { UNKNOWN, type Unknown } from '../../common/values.ts';
import type { TaskStep } from '../../playbook/types.ts';
import type { HostFrame } from '../model/frame.ts';
import type { Run } from '../model/run.ts';
import { destroyManaged } from '../remove/destroy.ts';
import { noteManaged } from '../remove/managed.ts';
import { leaveOut } from './leave-out.ts';
import { noResult, runTaskStep, type StepResult } from './step.ts';

/** What the walk does with the tasks that it meets. It is chosen once, by the command. */
export interface StepHandler {
  start(run: Run): void;
  task(run: Run, step: TaskStep, hostFrames: readonly HostFrame[]): Promise<StepResult>;
  /** What a later task finds under the `register` of an action that did not run, if anything. */
  unrunResult?: Unknown;
  /** Once every play has gone well. Gives false if it failed. */
  finish(run: Run): Promise<boolean>;
}

export const running: StepHandler = {
  start(run): void {
    run.assumesAdoption = run.options.check;
  },
  task: runTaskStep,
  finish: async () => true,
};

/** Runs only the actions that give variables, and notes what the other tasks manage. */
export const destroying: StepHandler = {
  start(run): void {
    // An earlier destroy may have taken anything away.
    run.incomplete = true;
  },
  async task(run, step, hostFrames) {
    const definition = await run.options.catalog.load(step.module);
    if (definition.kind === 'action' && definition.affects === 'variables') return runTaskStep(run, step, hostFrames);
    const result = noResult();
    for (const { host, frame } of hostFrames) {
      if (definition.kind === 'action') await leaveOut(run, { step, frame }, [host], destroying);
      else if (!(await noteManaged({ run, host, step, frame, purpose: 'remove' }, definition)))
        result.failures.set(host, {});
    }
    return result;
  },
  unrunResult: UNKNOWN,
  finish: destroyManaged,
};
