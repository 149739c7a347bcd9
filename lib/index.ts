// The package's public interface: what users need to write tasks of their own.
export { z } from 'zod';
export type { ActionResult, Change, ReadContext, Unknown, WriteContext } from './sdk/index.ts';
export {
  defineAction,
  defineResource,
  defineTask,
  IchorError,
  isUnknown,
  NotYet,
  orUnknown,
  UNKNOWN,
} from './sdk/index.ts';
export { flag, numeric, presence } from './sdk/schemas.ts';
