import { type ProcessIdentity, thisProcess } from '../common/process-identity.ts';

/** Keeps two runs from working on one cluster. */
export interface Lock {
  /** Throws if a live run has it. */
  acquire(who: Holder): Promise<Lease>;
}

export interface Holder extends ProcessIdentity {
  since: string;
}

/** A lock while it is held. */
export interface Lease {
  /** Aborts, with an error for users, when the lock is found to be no longer ours. */
  readonly signal: AbortSignal;
  /** Looks now, rather than at the next heartbeat. */
  isHeld(): boolean;
  /** Leaves alone a lock that has become another run's. */
  release(): void;
}

export function thisRun(): Holder {
  return { ...thisProcess(), since: new Date().toISOString() };
}
