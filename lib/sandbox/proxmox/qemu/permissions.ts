import type { Caller } from '../access/caller.ts';
import { badParameters, fail } from '../api/errors.ts';
import type { Properties } from '../api/fields.ts';
import { requireVolumeAccess } from '../storage/content.ts';
import { parseVolid } from '../storage/names.ts';
import { requireImageStorage } from '../storage/storages.ts';
import type { World } from '../world.ts';
import { newDiskOf } from './disks.ts';
import { type Drive, drivesOf, hasVolume, isCdrom, isCloudInit, isDrive, isUnused, parseDrive } from './drives.ts';
import { isCloudInitKey, optionsOf } from './keys.ts';
import { isNic, parseNic, requireBridgeAccess } from './nics.ts';

/** The privilege, after `VM.Config.`, that each class of keys needs. A key of no class is for root alone. */
const CLASSES: Record<string, RegExp> = {
  CPU: /^(cores|cpu|cpulimit|cpuunits|numa\d*|smp|sockets|vcpus)$/,
  Memory: /^(memory|balloon|shares|allow-ksm)$/,
  HWType: /^(acpi|hotplug|kvm|machine|scsihw|smbios1|tablet|vga|watchdog|audio0|rng0|(serial|hostpci|usb)\d+)$/,
  Options:
    /^(agent|autostart|bios|description|keyboard|localtime|migrate_\w+|name|onboot|ostype|protection|reboot|start(date|up)|tdf|template|tags)$/,
  Disk: /^(boot|bootdisk|vmstatestorage|virtiofs\d+)$/,
  Network: /^net\d+$/,
};

/** Throws unless the caller has one of these privileges on the VM. */
type VmCheck = (...anyOf: string[]) => void;

/** A VM that is being made has its future pool's grants. */
export function checkOn(caller: Caller, vmid: string, pool?: string): VmCheck {
  return (...anyOf) => {
    if (!pool || !caller.has(`/pool/${pool}`, ...anyOf)) caller.require(`/vms/${vmid}`, ...anyOf);
  };
}

export function requireDeviceAccess(caller: Caller, key: string, value: string): void {
  if (isNic(key)) requireBridgeAccess(caller, parseNic(value));
  if (caller.isRoot) return;
  if (/^serial\d$/.test(key) && value !== 'socket') fail(`only root can set '${key}' config for real devices`);
  if (!/^(hostpci|usb)\d+$/.test(key)) return;
  const { host, mapping } = optionsOf(key, value);
  if (mapping) caller.require(`/mapping/${key.startsWith('usb') ? 'usb' : 'pci'}/${mapping}`, 'Mapping.Use');
  else if (host !== 'spice') fail(`only root can set '${key}' config for non-mapped devices`);
}

/** For setting `key` to `value`, or for taking that value away. */
export function requireKeyAccess(caller: Caller, check: VmCheck, key: string, value: string | undefined): void {
  if (caller.isRoot) return;
  const needed = Object.keys(CLASSES).find((name) => CLASSES[name]?.test(key));
  if (isDrive(key) || isUnused(key)) {
    const drive = parseDrive(value ?? 'none');
    if (isCloudInit(drive)) check('VM.Config.Cloudinit');
    if (value !== undefined) check(isCdrom(drive) ? 'VM.Config.CDROM' : 'VM.Config.Disk');
  } else if (isCloudInitKey(key)) check('VM.Config.Cloudinit', 'VM.Config.Network');
  else check(`VM.Config.${needed ?? fail(`only root can set '${key}' config`)}`);
  if (key === 'startup') caller.require('/', 'Sys.Modify');
  if (value !== undefined) requireDeviceAccess(caller, key, value);
}

function requireVolumeOrPath(world: World, caller: Caller, file: string): void {
  if (!file.startsWith('/')) requireVolumeAccess(caller, parseVolid(world, file));
  else if (!caller.isRoot) fail('Only root can pass arbitrary filesystem paths.');
}

function requireImportAccess(world: World, caller: Caller, key: string, source: string): void {
  const name = source.startsWith('/') ? undefined : parseVolid(world, source);
  if (name && !['images', 'import'].includes(name.content)) {
    badParameters({ [key]: `${source} has wrong type '${name.content}' - needs to be 'images' or 'import'` });
  }
  if (name?.vmid) caller.require(`/vms/${name.vmid}`, 'VM.Clone');
  else requireVolumeOrPath(world, caller, source);
}

function requireDriveStorage(world: World, caller: Caller, node: string, key: string, drive: Drive): void {
  const order = newDiskOf(drive);
  if (order) {
    caller.require(`/storage/${order.storage}`, 'Datastore.AllocateSpace');
    requireImageStorage(world, node, order.storage);
  } else if (hasVolume(drive) || drive.file.startsWith('/')) requireVolumeOrPath(world, caller, drive.file);
  if (drive['import-from']) requireImportAccess(world, caller, key, drive['import-from']);
}

export function requireStorageAccess(world: World, caller: Caller, node: string, settings: Properties): void {
  for (const [key, drive] of drivesOf(settings)) requireDriveStorage(world, caller, node, key, drive);
}
