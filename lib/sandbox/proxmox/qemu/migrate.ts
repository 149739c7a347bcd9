import { badParameters, fail } from '../api/errors.ts';
import { flag, integer, required } from '../api/fields.ts';
import { nodeName, storageId } from '../api/formats.ts';
import { route } from '../api/route.ts';
import { requireNode } from '../cluster/nodes.ts';
import { askManager } from '../ha/manager.ts';
import type { Progress } from '../tasks.ts';
import type { Vm } from '../world.ts';
import { onVm, requireUnlocked, requireVm } from './config.ts';
import { moveVm, requireStoragesOn } from './migration.ts';
import { startVmTask } from './vm-task.ts';

const params = {
  target: required(nodeName),
  online: flag,
  'with-local-disks': flag,
  targetstorage: storageId,
  force: flag,
  bwlimit: integer(0),
};

export const migrateRoutes = [
  route('POST /nodes/{node}/qemu/{vmid}/migrate', { allow: onVm('VM.Migrate'), params }, (request) => {
    const { world, params: given } = request;
    if (given.target === given.node) badParameters({ target: 'target is local node.' });
    requireNode(world, given.target);
    const found = requireVm(world, given);
    requireUnlocked(found);
    if (found.running && given.online !== '1') fail("can't migrate running VM without --online");
    requireStoragesOn(world, found, given);
    const move = (vm: Vm, progress: Progress): Promise<void> => moveVm(world, vm, given, progress);
    return askManager(request, 'migrate', given) ?? startVmTask(request, 'qmigrate', move);
  }),
];
