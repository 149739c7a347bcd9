import { TURN_ON_MODULES } from '../common/ansible-modules.ts';
import { IchorError, recogniseAcrossCopies } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';
import { isMapping } from '../common/values.ts';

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

const FIELDS = Symbol.for('ichor.fields');

/** Adds to what `register` gets of a task that fails with this error, whatever its class. */
export function withFields<Failure extends Error>(error: Failure, fields: Vars): Failure {
  return Object.assign(error, { [FIELDS]: fields });
}

export function fieldsOf(error: unknown): Vars {
  const fields = error instanceof Error && FIELDS in error && error[FIELDS];
  return isMapping(fields) ? fields : {};
}

/** Notes that an error comes of not getting through to a host. */
export const asUnreachable = (error: Error): Error => withFields(error, { unreachable: true });

export const isUnreachable = (error: unknown): boolean => fieldsOf(error).unreachable === true;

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
