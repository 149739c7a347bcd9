// The package's public interface: what users need to write tasks of their own.
export { z } from 'zod';
export type { ActionResult, Change, ReadContext, Unknown, WriteContext } from './engine/contract/index.ts';
export {
  defineAction,
  defineTask,
  IchorError,
  isUnknown,
  NotYet,
  orUnknown,
  UNKNOWN,
} from './engine/contract/index.ts';
export { flag, numeric, presence } from './engine/contract/schemas.ts';
