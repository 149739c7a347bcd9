import { ProxmoxError, type ProxmoxWriter } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError, NotYet } from '../../../../lib/sdk/index.ts';
import { labelOf, type Vm } from '../model.ts';
import { failedWith, isRunning, vmPath } from '../observe/read.ts';
import type { VmParams } from '../params/vm.ts';
import { runState } from '../run-state.ts';

const SPARE_SECONDS = 120;

type Target = Pick<Vm, 'node' | 'vmid' | 'config'>;
type Options = Parameters<ProxmoxWriter['runTask']>[2];

/** Gives the order and waits for its effect: for a VM under HA, the task ends as soon as the request is filed. */
async function order(pve: ProxmoxWriter, vm: Target, action: string, options: Options, seconds = 0): Promise<void> {
  const wanted = action === 'start';
  const what = `${wanted ? 'starting' : 'stopping'} ${labelOf(vm)}`;
  const timeoutMs = (seconds + SPARE_SECONDS) * 1000;
  try {
    await pve.runTask('POST', vmPath(vm, `/status/${action}`), options, { what, timeoutMs });
  } catch (error) {
    // The order of an interrupted run may have got there first, or the reply to this one was lost.
    const mayBeDone = failedWith(error, /already running/) || (error instanceof ProxmoxError && error.uncertain);
    if (!mayBeDone || (await isRunning(pve, vm)) !== wanted) throw error;
  }
  const settle = async (): Promise<void> => {
    if ((await isRunning(pve, vm)) !== wanted) throw new NotYet(`it is still ${wanted ? 'stopped' : 'running'}`);
  };
  await pve.ctx.waitFor(what, settle, { timeoutMs, hint: `See the task history of node ${vm.node}.` });
}

export async function start(pve: ProxmoxWriter, vm: Target): Promise<void> {
  await (await runState(pve)).wavesOn(vm.node).calm();
  // A VM with much memory or a passed-through device takes minutes.
  await order(pve, vm, 'start', {}, 480);
  (await runState(pve)).booted.add(vm.vmid);
}

export async function shutDown(
  pve: ProxmoxWriter,
  vm: Target,
  { shutdown_timeout: timeout, force_stop }: Pick<VmParams, 'shutdown_timeout' | 'force_stop'>,
): Promise<void> {
  try {
    await order(pve, vm, 'shutdown', { timeout, forceStop: force_stop || undefined }, timeout);
  } catch (error) {
    if (!failedWith(error, /powerdown failed/)) throw error;
    throw new IchorError(`${labelOf(vm)} did not shut down within ${timeout} s, and is still running`, {
      hint: 'It may still power off by itself, so run again. If it does not: shut it down yourself, raise shutdown_timeout, or set force_stop: true to cut its power.',
      cause: error,
    });
  }
}

export async function cutPower(pve: ProxmoxWriter, vm: Target): Promise<void> {
  try {
    await pve.runTask('POST', vmPath(vm, '/status/stop'), {}, { what: `stopping ${labelOf(vm)}`, retryLocks: false });
    if (!(await isRunning(pve, vm))) return;
  } catch (error) {
    if (!failedWith(error, /can't lock file/)) throw error;
    // A shutdown that the guest ignores holds the lock. Proxmox knows this option from 8.2 on.
    return order(pve, vm, 'stop', { 'overrule-shutdown': true });
  }
  await order(pve, vm, 'stop', {});
}
