import type { Delay } from '../../core/index.ts';
import { fail } from '../api/errors.ts';
import type { Request } from '../api/route.ts';
import { vmLock } from '../locks.ts';
import type { Progress } from '../tasks.ts';
import { NO_WORKER } from '../tasks.ts';
import type { Vm } from '../world.ts';
import { requireUnlocked, requireVm, type VmAddress } from './config.ts';

export type VmRequest = Request<VmAddress & { skiplock?: string }>;

/** Starts a task that holds the VM's lock for its whole run. A missing or locked VM fails the task, not the call. */
export function startVmTask(
  { world, caller, params }: VmRequest,
  type: string,
  work: (vm: Vm, progress: Progress) => unknown,
  delay?: Delay,
): string {
  const skipLock = caller.skipsLock(params.skiplock);
  const locked = (progress: Progress): Promise<unknown> =>
    world.locks.holding(vmLock(params.vmid), () => {
      const vm = requireVm(world, params);
      requireUnlocked(vm, skipLock);
      return work(vm, progress);
    });
  const name = { node: params.node, type, id: params.vmid, owner: caller.id };
  return world.tasks.losesWorker(name) ? fail(NO_WORKER) : world.tasks.start(name, locked, delay);
}
