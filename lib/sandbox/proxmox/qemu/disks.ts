import { fail } from '../api/errors.ts';
import { parseVolid, pathOf, printSize } from '../storage/names.ts';
import { requireImageStorage, type Storage, takesAnyFormat } from '../storage/storages.ts';
import type { DiskOrder, Volume } from '../storage/volumes.ts';
import type { Progress } from '../tasks.ts';
import type { Vm, World } from '../world.ts';
import {
  type Drive,
  drivesOf,
  hasVolume,
  isCdrom,
  isCloudInit,
  isUnused,
  parseDrive,
  printDrive,
  volumeSlotsOf,
} from './drives.ts';

const KIB = 1024;
const CLOUD_INIT_BYTES = 4096 * KIB;

/** What a drive of the form STORAGE:GIB or STORAGE:cloudinit asks for. */
export function newDiskOf({ file }: Drive): { storage: string; gib: number } | undefined {
  const [, storage, size] = /^([^/:\s]+):(\d+(?:\.\d+)?|cloudinit)$/.exec(file) ?? [];
  return storage === undefined ? undefined : { storage, gib: Number(size) };
}

/** A copy keeps its format if the storage can hold it. */
export const formatFor = (storage: Storage, wanted: string): string => (takesAnyFormat(storage) ? wanted : 'raw');

export function cloudInitOrder(vmid: string, storage: Storage): Pick<DiskOrder, 'name' | 'size' | 'format'> {
  return { name: `vm-${vmid}-cloudinit`, size: CLOUD_INIT_BYTES, format: formatFor(storage, 'qcow2') };
}

function importSource(world: World, node: string, volid: string): Volume {
  const path = volid.startsWith('/') ? volid : pathOf(parseVolid(world, volid));
  const atPath = (volume: Volume): boolean =>
    (volume.node ?? node) === node && pathOf(parseVolid(world, volume.volid)) === path;
  const found = volid.startsWith('/') ? world.volumes.all().find(atPath) : world.volumes.find(node, volid);
  return found ?? fail(`failed to stat '${path}'`);
}

function sizeOf(key: string, drive: Drive, gib: number): number {
  if (key === 'efidisk0') return (drive.efitype === '4m' ? 528 : 128) * KIB;
  return key === 'tpmstate0' ? 4096 * KIB : Math.round(gib * KIB ** 3);
}

/** Allocates or finds the volume that a drive names, and gives the drive as it is stored. New volumes join `made`. */
export async function provideDrive(
  world: World,
  vm: Vm,
  [key, drive]: [string, Drive],
  progress: Progress,
  made: Volume[] = [],
): Promise<string> {
  const { node, vmid } = vm;
  const wanted = newDiskOf(drive);
  if (!wanted) {
    if (!hasVolume(drive)) return printDrive(drive);
    return printDrive({ ...drive, size: printSize(world.volumes.require(node, drive.file).size) });
  }
  const storage = requireImageStorage(world, node, wanted.storage);
  const allocate = async (order: Omit<DiskOrder, 'node' | 'storage' | 'vmid'>): Promise<Volume> => {
    const volume = await world.volumes.allocate({ node, storage, vmid, ...order });
    made.push(volume);
    return volume;
  };
  let stored: Drive;
  if (isCloudInit(drive)) {
    const other = drivesOf({ ...vm.config, ...vm.pending }).find(([slot, found]) => slot !== key && isCloudInit(found));
    if (other) fail(`${key} - cloud-init drive is already attached at '${other[0]}'`);
    stored = { ...drive, file: (await allocate(cloudInitOrder(vmid, storage))).volid, media: 'cdrom' };
  } else {
    const source = drive['import-from'] ? importSource(world, node, drive['import-from']) : undefined;
    const { volid, size } = await allocate({
      size: source ? (source.virtualSize ?? source.size) : sizeOf(key, drive, wanted.gib),
      format: drive.format ?? formatFor(storage, source?.format ?? 'raw'),
      preEnrolledKeys: drive['pre-enrolled-keys'] === '1' || undefined,
      source,
    });
    if (source) await progress.wait('diskCopy');
    stored = { ...drive, file: volid, size: printSize(size), 'import-from': undefined };
  }
  const value = printDrive({ ...stored, format: undefined });
  progress.log(`${key}: successfully created disk '${value}'`);
  return value;
}

/** The volume in a drive, if this VM owns it. Another's, such as a CSI driver's, is never freed with this VM. */
export function ownedVolume(world: World, vm: Vm, drive: Drive): Volume | undefined {
  const volume = world.volumes.find(vm.node, drive.file);
  return volume?.vmid === vm.vmid ? volume : undefined;
}

/** Deals with the volume of a drive that has left the config: it is kept as unusedN, unless `destroy` is set. */
export async function releaseDrive(world: World, vm: Vm, value: string, destroy = false): Promise<void> {
  const drive = parseDrive(value);
  const volume = world.volumes.find(vm.node, drive.file);
  if (!volume || (isCdrom(drive) && !isCloudInit(drive))) return;
  const owned = ownedVolume(world, vm, drive);
  if (owned && (destroy || isCloudInit(drive))) return world.volumes.free(vm.node, volume);
  world.volumes.note('detached', volume);
  let number = 0;
  while (vm.config[`unused${number}`]) number += 1;
  if (owned) vm.config[`unused${number}`] = drive.file;
}

/** A volume that is attached again stops being unused. */
export function dropAttachedFromUnused(vm: Vm): void {
  const attached = drivesOf(vm.config).map(([, drive]) => drive.file);
  for (const [key, drive] of volumeSlotsOf(vm.config)) {
    if (isUnused(key) && attached.includes(drive.file)) delete vm.config[key];
  }
}
