import { randomUUID } from 'node:crypto';
import { fail } from '../api/errors.ts';
import type { Properties } from '../api/fields.ts';
import { flag, oneOf, required, text } from '../api/fields.ts';
import { configId } from '../api/formats.ts';
import { route, unordered } from '../api/route.ts';
import { parseSize, parseVolid } from '../storage/names.ts';
import { kindOf } from '../storage/storages.ts';
import type { Volume } from '../storage/volumes.ts';
import type { Snapshot, Vm } from '../world.ts';
import { epochSeconds, type World } from '../world.ts';
import { digestOf, onVm, requireVm, shown } from './config.ts';
import { releaseDrive } from './disks.ts';
import { drivesOf, hasVolume, isCdrom, isUnused } from './drives.ts';
import { powerOff } from './power.ts';
import { startVm } from './power-routes.ts';
import { startVmTask } from './vm-task.ts';

const snapname = { ...configId, max: 40 };
const allow = onVm('VM.Snapshot');

export function requireSnapshot({ snapshots }: Vm, name: string): Snapshot {
  return snapshots?.find((snapshot) => snapshot.name === name) ?? fail(`snapshot '${name}' does not exist`);
}

function disksOf(world: World, { node }: Vm, config: Properties): Volume[] {
  const drives = drivesOf(config).filter(([, drive]) => hasVolume(drive) && !isCdrom(drive));
  return drives.map(([, { file }]) => world.volumes.require(node, file));
}

function canSnapshot(world: World, vm: Vm): boolean {
  return disksOf(world, vm, vm.config).every(
    ({ volid, format }) => format === 'qcow2' || kindOf(parseVolid(world, volid).storage).snapshots,
  );
}

function take(world: World, vm: Vm, given: { snapname: string; description?: string; vmstate?: string }): void {
  const { snapname: name, description = '' } = given;
  if (vm.snapshots?.some((snapshot) => snapshot.name === name)) fail(`snapshot name '${name}' already used`);
  if (!canSnapshot(world, vm)) fail('snapshot feature is not available');
  const contents: Properties = {};
  for (const { volid, contentId } of disksOf(world, vm, vm.config)) {
    const copy = randomUUID();
    world.guests.copyContent(contentId, copy);
    contents[volid] = copy;
  }
  const config = Object.fromEntries(
    Object.entries(vm.config).filter(([key]) => key !== 'description' && !isUnused(key)),
  );
  const vmstate = Number(given.vmstate === '1' && vm.running !== undefined);
  vm.snapshots = [...(vm.snapshots ?? []), { name, description, snaptime: epochSeconds(), vmstate, config, contents }];
  vm.config.parent = name;
  world.save(vm);
}

async function rollBack(world: World, vm: Vm, { name, config, contents }: Snapshot): Promise<void> {
  powerOff(world, vm);
  const later = drivesOf(vm.config).filter(([, drive]) => !isCdrom(drive) && !(drive.file in contents));
  const kept = Object.entries(vm.config).filter(([key]) => key === 'description' || isUnused(key));
  vm.config = { ...config, ...Object.fromEntries(kept), parent: name, vmgenid: randomUUID() };
  Object.assign(vm, { pending: {}, pendingDelete: {} });
  for (const [, { file, size }] of drivesOf(config).filter(([, drive]) => drive.file in contents)) {
    const volume = world.volumes.require(vm.node, file);
    world.guests.copyContent(contents[file] ?? '', volume.contentId);
    world.volumes.save({ ...volume, size: parseSize(size) });
  }
  for (const [, { file }] of later) await releaseDrive(world, vm, file);
  world.save(vm);
}

function drop(world: World, vm: Vm, gone: Snapshot): void {
  vm.snapshots = vm.snapshots?.filter((snapshot) => snapshot !== gone);
  for (const { config } of [vm, ...(vm.snapshots ?? [])].filter((one) => one.config.parent === gone.name)) {
    if (gone.config.parent) config.parent = gone.config.parent;
    else delete config.parent;
  }
  for (const content of Object.values(gone.contents)) world.guests.discardContent(content);
  world.save(vm);
}

export function configOfSnapshot({ config, description, snaptime }: Snapshot): object {
  const values = Object.entries(config).map(([key, value]) => [key, shown(key, value)]);
  return { ...Object.fromEntries(values), description, snaptime };
}

export const snapshotRoutes = [
  route('GET /nodes/{node}/qemu/{vmid}/snapshot', { allow: onVm('VM.Audit') }, ({ world, params }) => {
    const vm = requireVm(world, params);
    const taken = (vm.snapshots ?? []).map(({ config, contents: _, ...rest }) => ({ ...rest, parent: config.parent }));
    const current = { name: 'current', description: 'You are here!', digest: digestOf(vm), parent: vm.config.parent };
    return unordered([...taken, { ...current, running: Number(vm.running !== undefined) }]);
  }),
  route(
    'GET /nodes/{node}/qemu/{vmid}/feature',
    { allow: onVm('VM.Audit'), params: { feature: required(oneOf('snapshot')) } },
    ({ world, params }) => ({ hasFeature: Number(canSnapshot(world, requireVm(world, params))), nodes: [params.node] }),
  ),
  route(
    'POST /nodes/{node}/qemu/{vmid}/snapshot',
    { allow, params: { snapname: required(snapname), description: text, vmstate: flag } },
    (request) => {
      const { world, params } = request;
      if (/^(current|pending)$/i.test(params.snapname)) {
        fail(`unable to use snapshot name '${params.snapname}' (reserved name)`);
      }
      return startVmTask(request, 'qmsnapshot', (vm) => take(world, vm, params));
    },
  ),
  route(
    'GET /nodes/{node}/qemu/{vmid}/snapshot/{snapname}/config',
    { allow: onVm('VM.Snapshot', 'VM.Audit') },
    ({ world, params }) => configOfSnapshot(requireSnapshot(requireVm(world, params), params.snapname)),
  ),
  route(
    'PUT /nodes/{node}/qemu/{vmid}/snapshot/{snapname}/config',
    { allow, params: { description: text } },
    ({ world, params }) => {
      const vm = requireVm(world, params);
      requireSnapshot(vm, params.snapname).description = params.description ?? '';
      world.save(vm);
    },
  ),
  route(
    'POST /nodes/{node}/qemu/{vmid}/snapshot/{snapname}/rollback',
    { allow: onVm('VM.Snapshot', 'VM.Snapshot.Rollback'), params: { start: flag } },
    (request) =>
      startVmTask(request, 'qmrollback', async (vm) => {
        await rollBack(request.world, vm, requireSnapshot(vm, request.params.snapname));
        if (request.params.start === '1') startVm(request);
      }),
  ),
  route('DELETE /nodes/{node}/qemu/{vmid}/snapshot/{snapname}', { allow, params: { force: flag } }, (request) =>
    startVmTask(request, 'qmdelsnapshot', (vm) =>
      drop(request.world, vm, requireSnapshot(vm, request.params.snapname)),
    ),
  ),
];
