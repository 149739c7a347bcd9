import { badParameters, fail } from '../api/errors.ts';
import { flag, integer, required } from '../api/fields.ts';
import { nodeName, storageId } from '../api/formats.ts';
import { type Request, route } from '../api/route.ts';
import { requireNode } from '../cluster/nodes.ts';
import { parseVolid } from '../storage/names.ts';
import { requireStorage } from '../storage/storages.ts';
import type { Volume } from '../storage/volumes.ts';
import type { Vm } from '../world.ts';
import { onVm, requireUnlocked, requireVm, type VmAddress } from './config.ts';
import { formatFor } from './disks.ts';
import { isCdrom, isCloudInit, printDrive, volumeSlotsOf } from './drives.ts';
import { startVmTask } from './vm-task.ts';

type MigrateRequest = Request<VmAddress & { target: string } & Record<string, string | undefined>>;

const params = {
  target: required(nodeName),
  online: flag,
  'with-local-disks': flag,
  targetstorage: storageId,
  force: flag,
  bwlimit: integer(0),
};

/** Why the VM cannot go, one line for each volume. */
function obstacles({ world, params: given }: MigrateRequest, vm: Vm): string[] {
  return volumeSlotsOf(vm.config).flatMap(([, drive]) => {
    const { storage } = parseVolid(world, drive.file);
    requireStorage(world, given.target, (!storage.shared && given.targetstorage) || storage.storage);
    if (storage.shared || isCloudInit(drive)) return [];
    const why = `can't migrate local disk '${drive.file}'`;
    if (isCdrom(drive)) return [`${why}: local cdrom image`];
    if (world.volumes.find(vm.node, drive.file)?.vmid !== vm.vmid) return [`${why}: owned by other VM`];
    if (world.volumes.find(vm.node, drive.file)?.parent) return [`${why}: can't migrate a clone of a base volume`];
    const stays = vm.running && given['with-local-disks'] !== '1';
    return stays ? [`${why}: can't live migrate attached local disks without with-local-disks option`] : [];
  });
}

function carry({ world, params: { target, targetstorage } }: MigrateRequest, vm: Vm, volume: Volume): string {
  const home = parseVolid(world, volume.volid);
  const storage = requireStorage(world, target, targetstorage ?? home.storage.storage);
  const format = formatFor(storage, volume.format);
  const order = { node: target, storage, vmid: vm.vmid, size: volume.size };
  const sameName = world.volumes.freeVolid({ ...order, name: home.name.replace(/\.\w+$/, '') }, format);
  const volid = world.volumes.find(target, sameName) ? world.volumes.freeVolid(order, format) : sameName;
  return world.volumes.rename(volume, { volid, format, node: storage.shared ? undefined : target }).volid;
}

export const migrateRoutes = [
  route('POST /nodes/{node}/qemu/{vmid}/migrate', { allow: onVm('VM.Migrate'), params }, (request) => {
    const { world, params: given } = request;
    if (given.target === given.node) badParameters({ target: 'target is local node.' });
    const target = requireNode(world, given.target);
    const found = requireVm(world, given);
    requireUnlocked(found);
    if (found.running && given.online !== '1') fail("can't migrate running VM without --online");
    return startVmTask(request, 'qmigrate', async (vm, progress) => {
      const problems = target.online
        ? obstacles(request, vm)
        : ["Can't connect to destination address using public key"];
      for (const problem of problems) progress.log(`ERROR: ${problem}`);
      if (problems.length > 0) fail('migration aborted');
      vm.config.lock = 'migrate';
      await progress.wait('vmMigrate').finally(() => delete vm.config.lock);
      for (const [key, drive] of volumeSlotsOf(vm.config)) {
        const volume = world.volumes.require(vm.node, drive.file);
        if (volume.node) vm.config[key] = printDrive({ ...drive, file: carry(request, vm, volume) });
      }
      vm.node = target.name;
      world.save(vm);
    });
  }),
];
