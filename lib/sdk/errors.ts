import { TURN_ON_MODULES } from '../common/ansible-modules.ts';
import { IchorError, recogniseAcrossCopies } from '../common/errors.ts';

/**
 * Something that the task needs is not there yet. Inside `waitFor` it means "try again". From `observe` it defers the
 * task in a dry run or after a change was left unapplied or a host failed, and otherwise fails it.
 */
export class NotYet extends IchorError {
  /** @internal Settles once another attempt is worth making, and at the latest in so many milliseconds. */
  declare changed?: (timeoutMs: number) => Promise<void>;
}

recogniseAcrossCopies(NotYet, 'not-yet');

/** From a guard: the machine is back, and something else is wrong. Its change stays, since undoing it would not help. */
export class NotItsFault extends IchorError {}

/** What the task needs cannot be had in this run, through nobody's fault. The task is deferred, in a real run too. */
export class OutOfReach extends NotYet {}

const UNREACHABLE = Symbol.for('ichor.unreachable');

/** Notes on an error, whatever its class, that it comes of not getting through to a host. */
export function asUnreachable<Failure extends Error>(error: Failure): Failure {
  return Object.assign(error, { [UNREACHABLE]: true });
}

export const isUnreachable = (error: unknown): boolean => error instanceof Error && UNREACHABLE in error;

/** From a task, before it has changed anything: this case is for one of Ansible's modules, which gets all but `ownParams`. */
export class HandOver extends IchorError {
  constructor(
    why: string,
    readonly module: string,
    readonly ownParams: readonly string[] = [],
  ) {
    super(why, { hint: `Ansible's ${module} can. ${TURN_ON_MODULES}` });
  }
}
