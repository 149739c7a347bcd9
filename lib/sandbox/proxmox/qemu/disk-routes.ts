import { fail } from '../api/errors.ts';
import { flag, integer, matching, oneOf, required } from '../api/fields.ts';
import { digest, storageId } from '../api/formats.ts';
import { route } from '../api/route.ts';
import { parseSize, parseVolid, printSize } from '../storage/names.ts';
import { requireImageStorage } from '../storage/storages.ts';
import type { Vm } from '../world.ts';
import { onVm, requireDigest, requireUnlocked, requireVm } from './config.ts';
import { formatFor, releaseDrive } from './disks.ts';
import { type Drive, driveName, isCdrom, isFirmware, parseDrive, printDrive } from './drives.ts';
import { tellGuest } from './hardware.ts';
import { startVmTask } from './vm-task.ts';

const allow = onVm('VM.Config.Disk');

function requireDisk({ config }: Vm, key: string, verb: string): Drive {
  const drive = parseDrive(config[key] ?? fail(`disk '${key}' does not exist`));
  return isCdrom(drive) ? fail(`you can't ${verb} a cdrom`) : drive;
}

const resizing = {
  disk: required(driveName),
  size: required(matching(/^\+?\d+(\.\d+)?[KMGT]?$/)),
  digest,
  skiplock: flag,
};
const moving = {
  disk: required(driveName),
  storage: required(storageId),
  format: oneOf('raw qcow2 vmdk'),
  delete: flag,
  digest,
  bwlimit: integer(0),
};

export const diskRoutes = [
  route('PUT /nodes/{node}/qemu/{vmid}/resize', { allow, params: resizing }, (request) =>
    startVmTask(request, 'resize', (vm) => {
      const { world, caller, params } = request;
      requireDigest(vm, params.digest);
      const drive = requireDisk(vm, params.disk, 'resize');
      const { storage } = parseVolid(world, drive.file);
      caller.require(`/storage/${storage.storage}`, 'Datastore.AllocateSpace');
      const volume = world.volumes.require(vm.node, drive.file);
      const size = parseSize(params.size) + (params.size.startsWith('+') ? volume.size : 0);
      if (size < volume.size) fail('shrinking disks is not supported');
      if (size === volume.size) return;
      world.volumes.grow(vm.node, volume, size);
      vm.config[params.disk] = printDrive({ ...drive, size: printSize(size) });
      world.save(vm);
      tellGuest(world, vm);
    }),
  ),

  route('POST /nodes/{node}/qemu/{vmid}/move_disk', { allow, params: moving }, (request) => {
    const { world, caller, params } = request;
    caller.require(`/storage/${params.storage}`, 'Datastore.AllocateSpace');
    const storage = requireImageStorage(world, params.node, params.storage);
    const inspect = (vm: Vm): Drive => {
      requireUnlocked(vm);
      requireDigest(vm, params.digest);
      const drive = requireDisk(vm, params.disk, 'move');
      const { format } = world.volumes.require(vm.node, drive.file);
      if (drive.file.startsWith(`${storage.storage}:`) && (params.format ?? format) === format) {
        fail("you can't move to the same storage with same format");
      }
      if (params.delete === '1' && vm.snapshots?.some(({ contents }) => drive.file in contents)) {
        fail("you can't move a disk with snapshots and delete the source");
      }
      return drive;
    };
    inspect(requireVm(world, params));
    return startVmTask(request, 'qmmove', async (vm, progress) => {
      const drive = inspect(vm);
      const source = world.volumes.require(vm.node, drive.file);
      const format = formatFor(storage, params.format ?? source.format);
      progress.log(`create full clone of drive ${params.disk} (${drive.file})`);
      if (!isFirmware(params.disk)) await progress.wait('diskCopy');
      const copy = await world.volumes.allocate({
        node: vm.node,
        vmid: vm.vmid,
        storage,
        format,
        size: source.size,
        source,
      });
      // The guest goes on with the same content, and the copy of it is what is left behind.
      world.volumes.save({ ...copy, contentId: source.contentId });
      world.volumes.save({ ...source, contentId: copy.contentId });
      vm.config[params.disk] = printDrive({ ...drive, file: copy.volid, size: printSize(copy.size) });
      await releaseDrive(world, vm, drive.file, params.delete === '1').finally(() => world.save(vm));
    });
  }),
];
