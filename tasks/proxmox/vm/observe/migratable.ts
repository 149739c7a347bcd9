// Whether a VM can go to another node. Proxmox finds most of this out only in the task that moves it.

import type { ProxmoxReader, Rights } from '../../../../lib/clients/proxmox/index.ts';
import { cpuModelOf, listBridges, listStorages, ProxmoxError } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../../lib/sdk/index.ts';
import { haObstacle } from '../../ha/config.ts';
import type { Needs } from '../../shared/node-room.ts';
import { Room } from '../../shared/node-room.ts';
import { listPciMappings } from '../../shared/pci-mappings.ts';
import type { Vm } from '../model.ts';
import { DRIVE_SLOT, isOwnVolume, memoryOf, NIC_SLOT, parseDrive, parseNic, slotsOf, storageOf } from '../model.ts';
import { formatOf } from '../plan/disks.ts';
import type { Properties } from '../properties.ts';
import { parseProperties, parseSize, sameValue } from '../properties.ts';
import { aclPath } from './preflight.ts';
import { listSnapshots } from './read.ts';
import { checkStart } from './startable.ts';

export interface Passage {
  /** Why it cannot go at all. */
  impossible?: string;
  /** Why it cannot go as it runs. */
  cold?: string;
}

export const toMigrate = (vmid: number): Rights[] => [[aclPath(vmid), 'VM.Migrate']];

const MOVABLE_STORAGE = ['dir', 'btrfs', 'zfspool', 'lvmthin', 'lvm'];

export const isIso = ({ file = '', media }: Properties): boolean => media === 'cdrom' && file.includes(':iso/');

function volumesOf({ config }: Vm): [slot: string, drive: Properties][] {
  const slots = [...slotsOf(config, DRIVE_SLOT), ...slotsOf(config, /^unused\d/)];
  return slots
    .map((slot): [string, Properties] => [slot, parseDrive(config[slot] ?? '')])
    .filter(([, { file }]) => file !== 'none');
}

/** The drives whose volumes only this node has. */
export async function localDrives(pve: ProxmoxReader, vm: Vm): Promise<[slot: string, drive: Properties][]> {
  const storages = await listStorages(pve, vm.node);
  const isShared = ({ file, shared }: Properties): boolean =>
    sameValue(shared, '1') || storages.some((storage) => storage.name === storageOf(file) && storage.shared);
  return volumesOf(vm).filter(([, drive]) => !isShared(drive));
}

async function ofDevices(pve: ProxmoxReader, { config }: Vm, target: string): Promise<Passage> {
  const passage: Passage = {};
  for (const key of slotsOf(config, /^((usb|hostpci|serial|parallel|virtiofs)\d+|ivshmem)$/)) {
    const { host, mapping } = parseProperties(config[key] ?? '', 'host');
    if (/^(socket|spice)$/i.test(host ?? '')) continue;
    if (!key.startsWith('hostpci') || mapping === undefined) return { impossible: `${key} is a device of its node` };
    const found = (await listPciMappings(pve)).find(({ name }) => name === mapping);
    if (!found?.devices.some(({ node }) => node === target)) {
      return { impossible: `the PCI mapping ${mapping} has no device on ${target}` };
    }
    if (!found.liveMigration) passage.cold = `${key} is passed through`;
  }
  const sealed = ['amd-sev', 'intel-tdx'].find((key) => key in config);
  return sealed ? { cold: `${sealed} seals its memory` } : passage;
}

async function ofVolumes(pve: ProxmoxReader, vm: Vm, target: string): Promise<Passage> {
  const [local, there] = [await localDrives(pve, vm), await listStorages(pve, target)];
  const passage: Passage = {};
  for (const [slot, drive] of volumesOf(vm)) {
    const { file = '' } = drive;
    const isLocal = local.some(([key]) => key === slot);
    // It is taken out for the move.
    if ((isLocal && isIso(drive)) || (!isLocal && storageOf(file) === undefined)) continue;
    if (isLocal && !isOwnVolume(file, vm.vmid)) return { impossible: `${slot} holds ${file}, which only its node has` };
    const storage = there.find(({ name, enabled, active }) => name === storageOf(file) && enabled && active);
    if (!storage) return { impossible: `${target} has no storage ${storageOf(file)}` };
    if (!isLocal) continue;
    if (!MOVABLE_STORAGE.includes(storage.type)) return { impossible: `no disk on ${storage.type} can be migrated` };
    if (/base-\d+-disk[^/]*\//.test(file)) return { impossible: `${slot} is a linked clone` };
    if (drive.media === 'cdrom' || (await listSnapshots(pve, vm)).length === 0) continue;
    passage.cold = `${slot} is on local storage and has snapshots`;
    if (!['zfspool', 'btrfs'].includes(storage.type) && formatOf(drive) !== 'qcow2')
      return { impossible: passage.cold };
  }
  return passage;
}

/** A guest that uses all of one CPU's instructions may not find them on another. */
async function ofCpu(pve: ProxmoxReader, { config, node }: Vm, target: string): Promise<Passage> {
  if (!/^(host|max)$/.test(parseProperties(config.cpu ?? '', 'cputype').cputype ?? '')) return {};
  const [from, to] = await Promise.all([cpuModelOf(pve, node), cpuModelOf(pve, target)]);
  return from === to ? {} : { cold: `it uses its node's own CPU type, and ${target} has another` };
}

const bridgesOf = ({ config }: Vm): string[] =>
  slotsOf(config, NIC_SLOT).flatMap((slot) => parseNic(config[slot] ?? '').bridge ?? []);

/** A bridge with no port joins only the guests of its own node. */
async function ofBridges(pve: ProxmoxReader, vm: Vm, target: string): Promise<Passage> {
  const used = bridgesOf(vm);
  const there = used.length > 0 ? await listBridges(pve, target) : [];
  const closed = there.find(({ name, type, ports }) => used.includes(name) && type === 'bridge' && ports.length === 0);
  return closed ? { cold: `${closed.name} on ${target} has no port, and may cut it off` } : {};
}

export async function needsOf(pve: ProxmoxReader, vm: Vm): Promise<Needs> {
  const disks = (await localDrives(pve, vm)).filter(([, { media }]) => media !== 'cdrom');
  return {
    memory: memoryOf(vm.config),
    disks: disks.map(([, { file, size }]) => ({ storage: storageOf(file) ?? '', mib: parseSize(size) ?? 0 })),
    bridges: bridgesOf(vm),
    mappings: [],
  };
}

async function ofStart(pve: ProxmoxReader, { config, vmid }: Vm, node: string): Promise<Passage> {
  try {
    await checkStart(pve, { name: 'it', node, config }, true);
    return { impossible: await haObstacle(pve, vmid, node) };
  } catch (error) {
    if (error instanceof IchorError && !(error instanceof ProxmoxError)) return { impossible: error.message };
    throw error;
  }
}

/** `room` has what other VMs are about to take. */
export async function passageOf(pve: ProxmoxReader, vm: Vm, target: string, room = new Room(pve)): Promise<Passage> {
  const found: Passage[] = [];
  for (const check of [ofDevices, ofVolumes, ofCpu, ofBridges, ofStart]) found.push(await check(pve, vm, target));
  found.push({ impossible: await room.lackOn(target, await needsOf(pve, vm)) });
  const first = (kind: keyof Passage): string | undefined => found.find((one) => one[kind])?.[kind];
  return { impossible: first('impossible'), cold: first('cold') };
}
