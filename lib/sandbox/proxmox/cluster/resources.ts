import { badParameters } from '../api/errors.ts';
import { oneOf } from '../api/fields.ts';
import { vmid } from '../api/formats.ts';
import { route } from '../api/route.ts';
import { sidOf } from '../ha/config.ts';
import { figuresOf } from '../qemu/figures.ts';
import { storagesOn } from '../storage/storages.ts';
import type { Vm, World } from '../world.ts';
import { nodeResource } from './nodes.ts';

/** What each node pushes every few seconds. An offline node pushes nothing, so its last figures linger. */
export function pushStatistics(world: World): void {
  for (const id of world.statistics.keys()) if (!world.vms.has(id)) world.statistics.delete(id);
  for (const vm of world.vms.values().filter(({ node }) => world.nodes.get(node)?.online)) {
    const { cpus, memhost: _memhost, ...figures } = figuresOf(world, vm);
    const template = Number(vm.config.template ?? 0);
    world.statistics.set(vm.vmid, { ...figures, maxcpu: cpus, template, diskread: 0, diskwrite: 0 });
  }
}

/** Only the id, node, pool, tags and lock are live. */
export function vmResource(world: World, vm: Vm): { type: string } & Record<string, unknown> {
  const { type, node, pool, config } = vm;
  const resource = world.haResources.get(sidOf(vm.vmid));
  const figures = world.statistics.get(vm.vmid) ?? { status: 'unknown' };
  return {
    ...figures,
    id: `${type}/${vm.vmid}`,
    type,
    vmid: Number(vm.vmid),
    node,
    pool,
    tags: config.tags?.trim() || undefined,
    lock: config.lock,
    hastate: resource && (world.haWork.get(vm.vmid) ?? resource.state ?? 'started'),
  };
}

export function storageResources(world: World): ({ type: string; storage: string } & Record<string, unknown>)[] {
  return world.nodes.values().flatMap(({ name: node, online }) =>
    storagesOn(world, node).map((storage) => {
      const { used, total } = world.volumes.usageOf(node, storage);
      return {
        id: `storage/${node}/${storage.storage}`,
        type: 'storage',
        storage: storage.storage,
        node,
        plugintype: storage.type,
        content: storage.content.join(','),
        shared: Number(storage.shared),
        ...(online ? { status: 'available', disk: used, maxdisk: total } : { status: 'unknown' }),
      };
    }),
  );
}

export const resourceRoutes = [
  route('GET /cluster/resources', { params: { type: oneOf('vm storage node sdn') } }, ({ world, caller, params }) => {
    const lists: Record<string, () => object[]> = {
      pool: () =>
        world.pools
          .keys()
          .filter((pool) => caller.has(`/pool/${pool}`, 'Pool.Audit'))
          .map((pool) => ({ id: `/pool/${pool}`, type: 'pool', pool })),
      vm: () =>
        world.vms
          .values()
          .filter((vm) => caller.has(`/vms/${vm.vmid}`, 'VM.Audit'))
          .sort((a, b) => Number(a.vmid) - Number(b.vmid))
          .map((vm) => ({
            ...vmResource(world, vm),
            pool: vm.pool && caller.has(`/pool/${vm.pool}`, 'Pool.Audit') ? vm.pool : undefined,
          })),
      node: () => world.nodes.values().map((node) => ({ ...nodeResource(world, caller, node), 'cgroup-mode': 2 })),
      storage: () =>
        storageResources(world).filter(({ storage }) => caller.has(`/storage/${storage}`, 'Datastore.Audit')),
    };
    return Object.entries(lists).flatMap(([type, list]) => (!params.type || params.type === type ? list() : []));
  }),

  route('GET /cluster/nextid', { params: { vmid } }, ({ world, params }) => {
    if (params.vmid && world.vms.has(params.vmid)) badParameters({ vmid: `VM ${params.vmid} already exists` });
    let id = Number(params.vmid ?? 100);
    while (world.vms.has(String(id))) id += 1;
    return String(id);
  }),
];
