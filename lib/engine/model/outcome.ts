import type { Unknown, Vars } from '../../common/values.ts';
import type { Change } from '../../sdk/change.ts';
import type { Status } from './events.ts';

/** A change with the id of its resource, as it travels from plan to report. */
export interface ResourceChange {
  id: string;
  change: Change;
}

export interface Outcome {
  status: Status;
  /** Those that were made, or in a dry run would be. */
  changes: ResourceChange[];
  held: ResourceChange[];
  result: Vars | Unknown;
  id?: string;
  reason?: string;
  error?: unknown;
  unchecked?: true;
  unverified?: true;
  /** It changed only what ends with the run. */
  changedTheRun?: true;
  /** Fields of the result that no event shows. */
  unshown?: readonly string[];
}

export function outcomeOf(status: Status, details: Partial<Outcome> = {}): Outcome {
  return { status, changes: [], held: [], result: {}, ...details };
}

export function withId(id: string, changes: readonly Change[]): ResourceChange[] {
  return changes.map((change) => ({ id, change }));
}

export function withoutIds(changes: readonly ResourceChange[]): Change[] {
  return changes.map(({ change }) => change);
}
