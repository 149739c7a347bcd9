import type { TaskStep } from '../../playbook/types.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import type { FramedStep } from '../model/frame.ts';
import type { OutlineStep } from '../model/outline.ts';
import type { Run } from '../model/run.ts';

export interface KnownTask extends FramedStep<TaskStep> {
  definition: TaskDefinition;
  /** All of its play's hosts, whatever the limit. */
  hosts: string[];
}

/** What an include holds is known, unless it is gone through once for each item of a loop. */
export function isKnown({ rescuing, includes }: OutlineStep): boolean {
  return !rescuing && includes.every(({ step }) => !step.loop);
}

/** Every task that compares state and can be seen without running the playbook, whatever the tags. */
export async function knownTasks(run: Run): Promise<KnownTask[]> {
  const known: KnownTask[] = [];
  for (const { play, tasks } of run.outline.plays) {
    let hosts: string[] | undefined;
    for (const { step, frame } of tasks.filter(isKnown)) {
      if (step.kind !== 'task') continue;
      const definition = await run.options.catalog.load(step.module);
      if (definition.kind !== 'task') continue;
      hosts ??= run.variables.playHosts(play);
      known.push({ step, frame, definition, hosts });
    }
  }
  return known;
}
