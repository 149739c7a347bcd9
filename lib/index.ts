// The package's public interface: what users need to write tasks of their own.
export { z } from 'zod';
export { readHost, sh, writeHost } from './clients/host/index.ts';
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
export { anyValue, flag, numeric, oneOrMany, presence, sizeInMiB } from './engine/contract/schemas.ts';
