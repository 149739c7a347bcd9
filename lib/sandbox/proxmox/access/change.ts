import { ApiError, fail } from '../api/errors.ts';
import type { World } from '../world.ts';

const ACCESS_LOCK = { name: 'access', timeoutMessage: "cfs-lock 'file-user_cfg' error: got lock request timeout" };

/** Users, roles, grants and pools are one file under one lock. What goes wrong there is prefixed with the action. */
export async function changeAccess<Value>(world: World, action: string, change: () => Value): Promise<Value> {
  try {
    return await world.locks.holding(ACCESS_LOCK, change);
  } catch (error) {
    if (error instanceof ApiError && error.status === 500) fail(`${action} failed: ${error.message}`);
    throw error;
  }
}
