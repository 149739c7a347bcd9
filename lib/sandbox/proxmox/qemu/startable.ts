// What nothing notices until QEMU is started.

import { fail } from '../api/errors.ts';
import { requireMachineRuns } from '../cluster/capabilities.ts';
import { devicesOn } from '../cluster/mappings.ts';
import { memoryOn, requireNode } from '../cluster/nodes.ts';
import { requireStorage } from '../storage/storages.ts';
import type { Progress } from '../tasks.ts';
import type { Vm, World } from '../world.ts';
import { canHotplug, cpusOf, memoryOf } from './config.ts';
import { drivesOf, hasVolume, isCdrom } from './drives.ts';
import { optionsOf } from './keys.ts';
import { nicsOf } from './nics.ts';
import { plugRefusal, requireDeviceFits } from './taps.ts';

/** What a VM with memory hot-plugging has before its first DIMM. */
export const STATIC_MEMORY_MIB = 1024;

function requirePciDevices(world: World, { node, config }: Vm): void {
  for (const key of Object.keys(config).filter((name) => name.startsWith('hostpci'))) {
    const { mapping, pcie } = optionsOf(key, config[key]);
    if (mapping && devicesOn(world, mapping, node).length === 0) fail(`PCI device mapping not found for '${mapping}'`);
    if (pcie === '1' && !config.machine?.includes('q35')) fail('q35 machine model is not enabled');
  }
}

function requireVolumes(world: World, { node, config }: Vm, progress: Progress): void {
  if (config.bios === 'ovmf' && !config.efidisk0) progress.warn('no efidisk configured! Using temporary efivars disk.');
  for (const [key, drive] of drivesOf(config).filter(([, found]) => hasVolume(found))) {
    const { storage, content } = requireStorage(world, node, drive.file.split(':')[0] ?? '');
    if (!isCdrom(drive) && !content.includes('images'))
      fail(`storage '${storage}' does not support content-type 'images'`);
    world.volumes.require(node, drive.file);
    if (key.startsWith('scsi') && drive.iothread === '1' && config.scsihw !== 'virtio-scsi-single') {
      progress.warn('iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring');
    }
  }
  for (const volid of Object.values(optionsOf('cicustom', config.cicustom))) world.volumes.require(node, volid);
}

/** What QEMU itself prints before it gives up, if it does. */
function qemuRefusal(world: World, vm: Vm): string | undefined {
  const { config, node } = vm;
  if (Number(config.vcpus ?? 0) > cpusOf(config)) {
    return 'kvm: Invalid CPU topology: maxcpus must be equal to or greater than smp';
  }
  const isCached = (cache = 'none'): boolean => !['none', 'directsync'].includes(cache);
  if (drivesOf(config).some(([, { aio, cache }]) => aio === 'native' && isCached(cache))) {
    return 'kvm: aio=native was specified, but it requires cache.direct=on, which was not specified.';
  }
  if (memoryOf(config) * 2 ** 20 > memoryOn(world, node).free) {
    return "kvm: cannot set up guest memory 'pc.ram': Cannot allocate memory";
  }
  return nicsOf(config).flatMap(([, nic]) => plugRefusal(world, vm, nic) ?? [])[0];
}

export function checkStartable(world: World, vm: Vm, progress: Progress): void {
  const { config, node } = vm;
  const { cpus } = requireNode(world, node);
  requireMachineRuns(world, node, optionsOf('machine', config.machine).type);
  if (cpusOf(config) > cpus) fail(`MAX ${cpus} vcpus allowed per VM on this node`);
  if (canHotplug(config, 'memory')) {
    if (config.numa !== '1') fail('NUMA needs to be enabled for memory hotplug');
    if (memoryOf(config) < STATIC_MEMORY_MIB) fail(`minimum memory must be ${STATIC_MEMORY_MIB}MB`);
  }
  requireVolumes(world, vm, progress);
  for (const [key, nic] of nicsOf(config)) requireDeviceFits(world, vm, key, nic);
  requirePciDevices(world, vm);
  const refusal = qemuRefusal(world, vm);
  if (!refusal) return;
  progress.log(refusal);
  fail('start failed: QEMU exited with code 1');
}
