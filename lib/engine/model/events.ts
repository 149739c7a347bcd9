import type { Position, Problem } from '../../common/errors.ts';
import type { Change } from '../../sdk/change.ts';

export const STATUSES = ['ok', 'changed', 'held', 'deferred', 'skipped', 'failed'] as const;
export type Status = (typeof STATUSES)[number];
export type Counts = Record<Status, number>;

export interface TaskIdentity {
  play: string;
  task: string;
  module: string;
  host: string;
}

export interface TaskEvent extends TaskIdentity {
  event: 'task';
  status: Status;
  /** Those that lacked consent are marked `held`. */
  changes: (Change & { held?: true })[];
  result: unknown;
  ms: number;
  /** The resource's id. */
  id?: string;
  item?: unknown;
  /** Why it was held, deferred or skipped. */
  reason?: string;
  error?: string;
  hint?: string;
  position?: Position;
  /** The failure does not fail the host. */
  ignored?: true;
  /** An action that a dry run cannot foresee. */
  unchecked?: true;
  /** One of Ansible's modules ran, and only its own word says what it changed. */
  unverified?: true;
  /** The task's `diff` keyword. */
  diff?: boolean;
}

export type RunEvent =
  | { event: 'play'; play: string; hosts: string[] }
  | ({ event: 'start'; position: Position } & TaskIdentity)
  | ({ event: 'progress'; message: string } & TaskIdentity)
  | TaskEvent
  | { event: 'warning'; message: string }
  | ({ event: 'error' } & Problem)
  | { event: 'call'; kind: string; detail: string; ms: number }
  | { event: 'removals'; changes: Change[] }
  | { event: 'interrupt'; inFlight: TaskIdentity[] }
  | ({ event: 'recap'; check: boolean; hosts: Record<string, Counts>; notes: string[] } & Counts);

export function noCounts(): Counts {
  return { ok: 0, changed: 0, held: 0, deferred: 0, skipped: 0, failed: 0 };
}
