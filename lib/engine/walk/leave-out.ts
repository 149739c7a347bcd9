import { UNKNOWN, type Unknown } from '../../common/values.ts';
import type { IncludeStep, TaskStep } from '../../playbook/types.ts';
import type { FramedStep } from '../model/frame.ts';
import type { Invocation, Run } from '../model/run.ts';
import { isKnown, knownTasks } from '../outline/known-tasks.ts';
import { registerOnDemand } from '../outline/lazy-results.ts';
import { stepsWithin } from '../outline/outline.ts';
import { provideLeftOut } from '../task/provide.ts';

interface LeaveOutOptions {
  /** What stands for the result of an action. */
  unrunResult?: Unknown;
  /** Whether tasks provide their variables. Default: true. */
  provides?: boolean;
}

/** Does for a step what must happen even though tags, a limit or `--start-at-task` leave it out for these hosts. */
export async function leaveOut(
  run: Run,
  framed: FramedStep,
  hosts: readonly string[],
  options: LeaveOutOptions,
): Promise<void> {
  const { step, frame } = framed;
  if (hosts.length === 0 || (step.kind === 'task' && frame.tags.includes('never'))) return;
  run.passedOver.add(step);
  if (step.kind === 'task') return leaveOutTask(run, { step, frame }, hosts, options);
  if (step.kind !== 'include' || frame.tags.includes('never')) return;
  for (const inner of stepsWithin({ step, frame }).filter(isKnown)) {
    if (inner.step.kind !== 'task' || inner.frame.tags.includes('never')) continue;
    await leaveOutTask(run, { step: inner.step, frame: inner.frame }, hosts, options, inner.includes.at(-1));
  }
}

async function leaveOutTask(
  run: Run,
  { step, frame }: FramedStep<TaskStep>,
  hosts: readonly string[],
  { unrunResult, provides = true }: LeaveOutOptions,
  within?: FramedStep<IncludeStep>,
): Promise<void> {
  const definition = await run.options.catalog.load(step.module);
  for (const host of hosts) {
    if (definition.kind === 'action') {
      if (unrunResult && step.register) run.variables.facts(host)[step.register] = unrunResult;
      continue;
    }
    const invocation: Invocation = { run, host, step, frame, purpose: 'apply' };
    registerOnDemand(invocation, within);
    if (provides) await provideLeftOut(invocation, definition);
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
