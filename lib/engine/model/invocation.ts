import { UNKNOWN } from '../../common/values.ts';
import type { Step } from '../../playbook/types.ts';
import { NotYet, OutOfReach } from '../../sdk/errors.ts';
import type { TaskIdentity } from './events.ts';
import { moduleOf, playName, qualifiedName } from './frame.ts';
import { type Outcome, outcomeOf } from './outcome.ts';
import type { Invocation } from './run.ts';

/** A value that the task needs is unknown, so it cannot be planned in any mode. */
export class Deferral extends OutOfReach {}

/** Thrown through the templates, which cannot wait, when they read a result that must be observed first. */
export class ObservationNeeded extends Error {
  constructor(
    readonly key: string,
    readonly observe: (observing: readonly string[]) => Promise<void>,
  ) {
    super(`${key} is read before any task has registered it`);
  }
}

/** The name as written, which a saved plan keys on. */
export function writtenIdentity({ step, frame, host }: Invocation<Step>): TaskIdentity {
  const name = step.name ?? moduleOf(step);
  return { play: playName(frame.play), task: qualifiedName(name, frame), module: moduleOf(step), host };
}

/** The host to which a machine belongs: the one of its name, or else the one whose task deals with it. */
export function hostOfMachine({ run, host, purpose }: Invocation, machine: string): string | undefined {
  if (run.options.inventory.has(machine)) return machine;
  return purpose === 'prune' ? undefined : host;
}

/** Turns what a task threw into its outcome. */
export function outcomeOfError({ run, purpose }: Invocation<Step>, error: unknown): Outcome {
  const mayBeMissing = purpose === 'observe' || run.options.check || run.incomplete || run.failedHosts.size > 0;
  if (error instanceof OutOfReach || (error instanceof NotYet && mayBeMissing)) {
    return outcomeOf('deferred', { result: UNKNOWN, reason: error.message, error });
  }
  return outcomeOf('failed', { error });
}
