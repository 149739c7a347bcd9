// All that tasks and clients may import from the engine.
export { IchorError } from '../../common/errors.ts';
export { isUnknown, UNKNOWN, type Unknown, type Vars } from '../../common/values.ts';
export type { SecretsReader, SecretsWriter } from '../../secrets/types.ts';
export type { Change, Risk } from './change.ts';
export type { ActionContext, CheckContext, ReadContext, Target, Variables, WriteContext } from './context.ts';
export { NotYet } from './not-yet.ts';
export {
  anyValue,
  flag,
  numeric,
  oneOrMany,
  orPartlyUnknown,
  orUnknown,
  presence,
  seconds,
  sizeInMiB,
  timeLimit,
} from './schemas.ts';
export type { ActionResult, Definition, Guard, Outage, TaskIndex, Work } from './task.ts';
export { defineAction, defineTask } from './task.ts';
