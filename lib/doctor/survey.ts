import { messageOf } from '../common/errors.ts';
import { UNKNOWN, type Vars } from '../common/values.ts';
import { contextsFor } from '../engine/context/context.ts';
import { knownTasks } from '../engine/outline/known-tasks.ts';
import type { Run } from '../engine/run-state.ts';
import { type Call, Deferral, holds } from '../engine/scope/evaluate.ts';
import { expandLoop } from '../engine/scope/loop.ts';
import { renderParams } from '../engine/scope/params.ts';
import type { ReadContext } from '../sdk/index.ts';
import type { Findings } from './findings.ts';

/** One task of the playbook on one host. */
export interface Use {
  task: string;
  /** Its parameters as written, with UNKNOWN for whatever other tasks would register. */
  args: Vars;
  ctx: ReadContext;
}

async function mayRun(call: Call): Promise<boolean> {
  try {
    return await holds(call, call.frame.when);
  } catch (error) {
    if (error instanceof Deferral) return true;
    throw error;
  }
}

/** What the selected tasks ask for, worked out without running or observing any, so that no fault hides another. */
export async function surveyPlaybook(run: Run, findings: Findings): Promise<Use[]> {
  const tasks = await knownTasks(run);
  const results = Object.fromEntries(tasks.flatMap(({ step }) => (step.register ? [[step.register, UNKNOWN]] : [])));
  const uses: Use[] = [];
  for (const site of tasks) {
    const { step, frame, definition } = site;
    if (!run.selects(site)) continue;
    for (const host of run.hostsOf(frame.play).limited) {
      const call: Call = { run, host, step, frame, silent: true, lookahead: () => results };
      try {
        for (const item of await expandLoop(call)) {
          if (!(await mayRun(item))) continue;
          const args = await renderParams(item, definition);
          if (args.state !== 'absent') uses.push({ task: definition.name, args, ctx: (await contextsFor(item)).read });
        }
      } catch (error) {
        if (error instanceof Deferral) continue;
        const message = `${step.name ?? definition.name} was not checked: ${messageOf(error)}`;
        findings.add('warning', 'playbook', message, 'A run with --check goes further.');
      }
    }
  }
  return uses;
}
