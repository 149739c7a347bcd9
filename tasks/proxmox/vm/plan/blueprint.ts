import { type Change, IchorError, isUnknown, UNKNOWN } from '../../../../lib/sdk/index.ts';
import { type Config, DRIVE_SLOT, NIC_SLOT, type Owner, slotsOf } from '../model.ts';
import type { VmParams } from '../params/vm.ts';
import { newCloudInitDrive, newDrive, shownDrive } from './disks.ts';
import { newNic } from './networks.ts';
import { declaredSettings, shownSetting, textOf } from './settings.ts';

function declared<Device>(devices: Record<string, Device | null>, kind: RegExp): [string, Device][] {
  return slotsOf(devices, kind).flatMap((slot) => (devices[slot] ? [[slot, devices[slot]]] : []));
}

/** Proxmox would put the first CD drive in the boot order, and that may be cloud-init's. */
function bootPastCloudInit({ disks, networks }: VmParams): string[] | undefined {
  const drives = ['ide', 'scsi', 'virtio', 'sata'].flatMap((bus) => declared(disks, new RegExp(`^${bus}\\d`)));
  const [disk] = drives.filter(([, drive]) => drive.iso === undefined);
  const [cd] = drives.filter(([, drive]) => drive.iso !== undefined);
  return cd && [disk, cd, declared(networks, NIC_SLOT)[0]].flatMap((device) => (device ? [device[0]] : []));
}

/** The configuration of a VM that is made from nothing, without its name and mark. What is unknown is left out. */
export function creationConfig(params: VmParams, owner: Owner): Config {
  const config: Record<string, string> = {};
  for (const setting of declaredSettings(params)) {
    const text = textOf(setting);
    if (typeof text === 'string') config[setting.key] = text;
  }
  for (const [slot, disk] of declared(params.disks, DRIVE_SLOT)) {
    const value = newDrive(slot, disk);
    if (value instanceof IchorError) throw value;
    if (!isUnknown(value)) config[slot] = value;
  }
  for (const [slot, nic] of declared(params.networks, NIC_SLOT)) config[slot] = newNic(owner, params.name, slot, nic);
  if (params.cloud_init) {
    const { slot, storage } = newCloudInitDrive(params, {});
    config[slot] = `${storage}:cloudinit`;
  }

  const boot = params.boot ?? (params.cloud_init ? bootPastCloudInit(params) : undefined);
  const missing = boot?.find((slot) => !(slot in config) && !params.disks[slot]);
  if (missing !== undefined) {
    throw new IchorError(`boot names ${missing}, which ${params.name} will not have`, {
      hint: 'Take it out of boot, or declare the device.',
    });
  }
  return boot ? { ...config, boot: `order=${boot.join(';')}` } : config;
}

/** The plan for a VM that is not there: the VM, then each thing that the playbook says of it. */
export function creationChanges(resource: string, params: VmParams, owner: Owner, node: string): Change[] {
  const { name, vmid, clone, boot, pool, tags, description, state } = params;
  // A clone's NICs take what is not declared from the template.
  const shownNic = (slot: string, nic: Parameters<typeof newNic>[3]): string =>
    clone && !nic.bridge ? newNic(owner, name, slot, nic).replace(',bridge=vmbr0', '') : newNic(owner, name, slot, nic);
  const fields: [string, unknown][] = [
    ['vmid', vmid ?? UNKNOWN],
    ['node', node],
    ['clone', clone],
    ...declaredSettings(params).map((one): [string, unknown] => [one.field, shownSetting(one.key, textOf(one))]),
    ...declared(params.disks, DRIVE_SLOT).map(([slot, disk]): [string, unknown] => [slot, shownDrive(slot, disk)]),
    ...declared(params.networks, NIC_SLOT).map(([slot, nic]): [string, unknown] => [slot, shownNic(slot, nic)]),
    ...Object.entries({ boot, pool, tags, description }),
    ['state', state === 'running' ? state : 'stopped'],
  ];
  const given = fields.filter(([, to]) => to !== undefined && to !== null && to !== '');
  return [
    { action: 'create', resource, risk: 'safe' },
    ...given.map(([field, to]): Change => ({ action: 'create', resource, field, to, risk: 'safe' })),
  ];
}
