import { fail, flatten } from '../api/errors.ts';
import { devicesOn } from '../cluster/mappings.ts';
import { requireNode } from '../cluster/nodes.ts';
import { parseVolid } from '../storage/names.ts';
import { requireStorage } from '../storage/storages.ts';
import type { Volume } from '../storage/volumes.ts';
import type { Progress } from '../tasks.ts';
import type { Vm, World } from '../world.ts';
import { formatFor } from './disks.ts';
import type { Drive } from './drives.ts';
import { drivesOf, isCdrom, isCloudInit, isDrive, printDrive, volumeSlotsOf } from './drives.ts';
import { tellGuest } from './hardware.ts';
import { optionsOf } from './keys.ts';
import { powerOff } from './power.ts';
import { checkStartable } from './startable.ts';

interface Order {
  target: string;
  targetstorage?: string;
  'with-local-disks'?: string;
}

/** The volumes that the VM, what is pending and its snapshots name, each once. */
function volumesNamed({ config, pending, snapshots = [] }: Vm): Drive[] {
  const drives = [config, pending, ...snapshots.map((snapshot) => snapshot.config)].flatMap(volumeSlotsOf);
  return [...new Map(drives.map(([, drive]) => [drive.file, drive])).values()];
}

export function requireStoragesOn(world: World, vm: Vm, { target, targetstorage }: Order): void {
  for (const { file } of volumesNamed(vm)) {
    const { storage } = parseVolid(world, file);
    requireStorage(world, target, (!storage.shared && targetstorage) || storage.storage);
  }
}

function deviceObstacle(world: World, vm: Vm, target: string): string | undefined {
  const keys = Object.keys(vm.config).filter((key) => /^(usb|hostpci|serial|parallel|virtiofs)\d+$/.test(key));
  const devices = keys.filter((key) => !/^(socket|(host=)?spice\b.*)$/.test(vm.config[key] ?? ''));
  const mappingOf = (key: string): string | undefined => optionsOf(key, vm.config[key]).mapping;
  const local = devices.filter((key) => !mappingOf(key));
  if (local.length > 0) return `can't migrate VM which uses local devices: ${local.join(', ')}`;
  const missing = devices.filter((key) => devicesOn(world, mappingOf(key) ?? '', target).length === 0);
  if (missing.length > 0) return `can't migrate to '${target}': missing mapped devices ${missing.join(', ')}`;
  const cold = devices.filter((key) => !world.mappings.get(mappingOf(key) ?? '')?.['live-migration-capable']);
  if (!vm.running || cold.length === 0) return undefined;
  return `can't live migrate running VM which uses following mapped devices: ${cold.join(', ')}`;
}

function volumeObstacle(world: World, vm: Vm, drive: Drive, order: Order): string | undefined {
  const { storage } = parseVolid(world, drive.file);
  if (storage.shared || isCloudInit(drive)) return undefined;
  if (isCdrom(drive)) return 'local cdrom image';
  const volume = world.volumes.find(vm.node, drive.file);
  if (volume?.vmid !== vm.vmid) return 'owned by other VM';
  if (volume.parent) return "can't migrate a clone of a base volume";
  if (vm.snapshots?.some(({ contents }) => drive.file in contents)) {
    if (vm.running) return 'online storage migration not possible if non-replicated snapshot exists';
    if (!['zfspool', 'btrfs'].includes(storage.type) && volume.format !== 'qcow2')
      return 'non-migratable snapshot exists';
  }
  const stays = vm.running && order['with-local-disks'] !== '1';
  return stays ? "can't live migrate attached local disks without with-local-disks option" : undefined;
}

/** A running VM is started on the target before it is handed over. */
function startObstacle(world: World, vm: Vm, node: string): string | undefined {
  if (!vm.running) return undefined;
  const withoutDrives = Object.entries(vm.config).filter(([key]) => !isDrive(key));
  try {
    checkStartable(world, { ...vm, node, config: Object.fromEntries(withoutDrives) }, world.tasks.silent());
    return undefined;
  } catch (error) {
    return `online migrate failure - ${flatten(error)}`;
  }
}

function obstacles(world: World, vm: Vm, order: Order): string[] {
  if (!requireNode(world, order.target).online) return ["Can't connect to destination address using public key"];
  const paths = drivesOf(vm.config).filter(([, { file, shared }]) => file.startsWith('/') && shared !== '1');
  const local = [
    ...paths.map(([, { file }]) => [file, 'local file/device']),
    ...volumesNamed(vm).map((drive) => [drive.file, volumeObstacle(world, vm, drive, order)]),
  ];
  return [
    deviceObstacle(world, vm, order.target),
    ...local.map(([file, why]) => why && `can't migrate local disk '${file}': ${why}`),
    startObstacle(world, vm, order.target),
  ].filter((line) => line !== undefined);
}

function carry(world: World, vm: Vm, volume: Volume, { target, targetstorage }: Order): string {
  const home = parseVolid(world, volume.volid);
  const storage = requireStorage(world, target, targetstorage ?? home.storage.storage);
  const format = formatFor(storage, volume.format);
  const order = { node: target, storage, vmid: vm.vmid, size: volume.size };
  const sameName = world.volumes.freeVolid({ ...order, name: home.name.replace(/\.\w+$/, '') }, format);
  const volid = world.volumes.find(target, sameName) ? world.volumes.freeVolid(order, format) : sameName;
  return world.volumes.rename(volume, { volid, format, node: storage.shared ? undefined : target }).volid;
}

export async function moveVm(world: World, vm: Vm, order: Order, progress: Progress): Promise<void> {
  const problems = obstacles(world, vm, order);
  for (const problem of problems) progress.log(`ERROR: ${problem}`);
  if (problems.length > 0) fail('migration aborted');
  vm.config.lock = 'migrate';
  await progress.wait('vmMigrate').finally(() => delete vm.config.lock);
  for (const [key, drive] of volumeSlotsOf(vm.config)) {
    const volume = world.volumes.require(vm.node, drive.file);
    if (volume.node) vm.config[key] = printDrive({ ...drive, file: carry(world, vm, volume, order) });
  }
  const [from, to] = [vm.node, order.target].map((node) => requireNode(world, node).cpuModel);
  vm.node = order.target;
  world.save(vm);
  // A guest that uses all of one CPU's instructions may not find them on another.
  if (from !== to && optionsOf('cpu', vm.config.cpu).cputype === 'host') powerOff(world, vm);
  tellGuest(world, vm);
}
