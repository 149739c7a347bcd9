import { fail, flatten } from '../api/errors.ts';
import { flag } from '../api/fields.ts';
import { route } from '../api/route.ts';
import { dropFromBackupJobs } from '../cluster/backup-jobs.ts';
import { dropFromHa, sidOf } from '../ha/config.ts';
import { parseVolid } from '../storage/names.ts';
import { kindOf } from '../storage/storages.ts';
import type { Volume } from '../storage/volumes.ts';
import type { Progress } from '../tasks.ts';
import type { Vm, World } from '../world.ts';
import { onVm, requireUnlocked, requireUnprotected, requireVm } from './config.ts';
import { ownedVolume } from './disks.ts';
import { driveName, drivesOf, isCdrom, printDrive, volumeSlotsOf } from './drives.ts';
import { startVmTask } from './vm-task.ts';

const allow = onVm('VM.Allocate');

function requireConvertible(vm: Vm, disk: string | undefined): void {
  requireUnlocked(vm);
  if (vm.snapshots?.length) fail('unable to create template, because VM contains snapshots');
  if (vm.config.template === '1' && !disk) fail("you can't convert a template to a template");
  if (vm.running) fail("you can't convert a VM to template if VM is running");
}

/** The VM is a template from the start, also if renaming a disk then fails. */
async function makeTemplate(world: World, vm: Vm, disk: string | undefined): Promise<void> {
  requireConvertible(vm, disk);
  vm.config.template = '1';
  world.save(vm);
  for (const [key, drive] of drivesOf(vm.config).filter(([slot]) => slot === (disk ?? slot))) {
    const volume = isCdrom(drive) ? undefined : ownedVolume(world, vm, drive);
    if (!volume || !kindOf(parseVolid(world, drive.file).storage).linkedClones) continue;
    vm.config[key] = printDrive({ ...drive, file: await world.volumes.makeBase(vm.node, volume) });
    world.save(vm);
  }
}

function requireRemovable(vm: Vm): void {
  requireUnprotected(vm, `can't remove VM ${vm.vmid}`);
  if (vm.running) fail(`VM ${vm.vmid} is running - destroy failed`);
}

/** The volumes that bear the VM's id, in its config or, if asked for, anywhere on its node. */
export function volumesOwnedBy(world: World, vm: Vm, unreferenced: boolean): Volume[] {
  const named = [vm.config, vm.pending].flatMap(volumeSlotsOf).map(([, { file }]) => file);
  const owned = world.volumes.all().filter(({ vmid, node = vm.node }) => vmid === vm.vmid && node === vm.node);
  return owned.filter(({ volid }) => unreferenced || named.includes(volid));
}

async function destroy(world: World, vm: Vm, unreferenced: boolean, progress: Progress): Promise<void> {
  requireRemovable(vm);
  const volumes = volumesOwnedBy(world, vm, unreferenced);
  for (const volume of volumes) world.volumes.requireNoClones(volume);
  for (const volume of volumes) {
    // A disk that cannot be freed is left behind, and the VM goes all the same.
    try {
      await world.volumes.free(vm.node, volume);
    } catch (error) {
      progress.warn(`Could not remove disk '${volume.volid}', check manually: ${flatten(error)}`);
    }
  }
  world.revoke(({ path }) => path === `/vms/${vm.vmid}`);
  world.aliases.delete(vm.vmid);
  world.firewalls.delete(vm.vmid);
  world.vms.delete(vm.vmid);
}

export const lifecycleRoutes = [
  route('POST /nodes/{node}/qemu/{vmid}/template', { allow, params: { disk: driveName } }, (request) => {
    const { world, params } = request;
    requireConvertible(requireVm(world, params), params.disk);
    return startVmTask(request, 'qmtemplate', (vm) => makeTemplate(world, vm, params.disk));
  }),

  route(
    'DELETE /nodes/{node}/qemu/{vmid}',
    { allow, params: { purge: flag, 'destroy-unreferenced-disks': flag, skiplock: flag } },
    (request) => {
      const { world, params } = request;
      requireRemovable(requireVm(world, params));
      const purges = params.purge === '1';
      if (!purges && world.haResources.has(sidOf(params.vmid))) {
        fail(`unable to remove VM ${params.vmid} - used in HA resources and purge parameter not set.`);
      }
      const unreferenced = params['destroy-unreferenced-disks'] === '1';
      return startVmTask(request, 'qmdestroy', async (vm, progress) => {
        await destroy(world, vm, unreferenced, progress);
        if (!purges) return;
        dropFromHa(world, sidOf(vm.vmid));
        dropFromBackupJobs(world, vm.vmid);
      });
    },
  ),
];
