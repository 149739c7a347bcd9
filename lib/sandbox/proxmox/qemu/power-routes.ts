import { fail } from '../api/errors.ts';
import { flag, integer } from '../api/fields.ts';
import { route } from '../api/route.ts';
import { askManager } from '../ha/manager.ts';
import type { Progress } from '../tasks.ts';
import type { Vm } from '../world.ts';
import { onVm, requireVm } from './config.ts';
import { guestId, hardwareOf } from './hardware.ts';
import { applyPending } from './pending.ts';
import { powerOff, powerOn, shutDown } from './power.ts';
import type { VmRequest } from './vm-task.ts';
import { startVmTask } from './vm-task.ts';

const allow = onVm('VM.PowerMgmt');
const timeout = integer(0);

export function startVm(request: VmRequest): string {
  const start = (vm: Vm, progress: Progress): Promise<void> => powerOn(request.world, vm, progress);
  return askManager(request, 'start') ?? startVmTask(request, 'qmstart', start, 'vmStart');
}

export const powerRoutes = [
  route('POST /nodes/{node}/qemu/{vmid}/status/start', { allow, params: { timeout, skiplock: flag } }, startVm),

  route(
    'POST /nodes/{node}/qemu/{vmid}/status/stop',
    { allow, params: { timeout, skiplock: flag, keepActive: flag, 'overrule-shutdown': flag } },
    (request) => {
      const { world, params } = request;
      const shutdowns = world.tasks.active().filter(({ type, id }) => type === 'qmshutdown' && id === params.vmid);
      if (params['overrule-shutdown'] === '1') for (const { upid } of shutdowns) world.tasks.stop(upid);
      const stop = (vm: Vm): Promise<void> => {
        powerOff(world, vm);
        return applyPending(world, vm);
      };
      return askManager(request, 'stop', { timeout: '0' }) ?? startVmTask(request, 'qmstop', stop, 'vmStop');
    },
  ),

  route(
    'POST /nodes/{node}/qemu/{vmid}/status/shutdown',
    { allow, params: { timeout, skiplock: flag, keepActive: flag, forceStop: flag } },
    (request) =>
      askManager(request, 'stop', request.params) ??
      startVmTask(request, 'qmshutdown', (vm, progress) => shutDown(request.world, vm, progress, request.params)),
  ),

  route('POST /nodes/{node}/qemu/{vmid}/status/reboot', { allow, params: { timeout } }, (request) => {
    const { world, params } = request;
    if (!requireVm(world, params).running) fail(`VM ${params.vmid} not running`);
    // This task ends once the VM is down. Another starts it.
    return startVmTask(request, 'qmreboot', async (vm, progress) => {
      await shutDown(world, vm, progress, params);
      startVm(request);
    });
  }),

  route('POST /nodes/{node}/qemu/{vmid}/status/reset', { allow, params: { skiplock: flag } }, (request) => {
    const { world, params } = request;
    if (!requireVm(world, params).running) fail(`VM ${params.vmid} not running`);
    // The process stays, so nothing that is pending is applied.
    return startVmTask(request, 'qmreset', (vm) => {
      world.guests.powerOff(guestId(vm));
      if (vm.running) world.guests.powerOn(hardwareOf(world, vm));
    });
  }),
];
