import { fail } from '../api/errors.ts';
import { flag, listOf, oneOf, required, splitList, text } from '../api/fields.ts';
import { poolId, storageId, vmid } from '../api/formats.ts';
import { needs, type Request, route, unordered } from '../api/route.ts';
import { storageResources, vmResource } from '../cluster/resources.ts';
import type { Pool, Vm, World } from '../world.ts';
import { changeAccess } from './change.ts';

type PoolRequest = Request<{ poolid: string } & Record<string, string | undefined>>;

const allow = needs('/pool/{poolid}', 'Pool.Allocate');
const poolid = required(poolId);
const type = oneOf('qemu lxc storage');
const edits = {
  comment: text,
  vms: listOf({ ...vmid, type: 'string' }),
  storage: listOf(storageId),
  delete: flag,
  'allow-move': flag,
};

const requirePool = (world: World, id: string): Pool => world.pools.get(id) ?? fail(`pool '${id}' does not exist`);
const vmsOf = (world: World, id: string): Vm[] => world.vms.values().filter(({ pool }) => pool === id);

function describe(world: World, id: string, only: string | undefined): object {
  const { comment, storages } = requirePool(world, id);
  const members = [
    ...vmsOf(world, id).map((vm) => ({ ...vmResource(world, vm), pool: undefined })),
    ...storageResources(world).filter(({ storage }) => storages.includes(storage)),
  ];
  return { poolid: id, comment, members: members.filter((member) => !only || member.type === only) };
}

function movedVm({ world, caller, params }: PoolRequest, id: string): Vm {
  caller.require(`/vms/${id}`, 'Permissions.Modify', 'VM.Allocate');
  const vm = world.vms.get(id) ?? fail(`no such VMID '${id}'`);
  if (params.delete === '1') {
    if (vm.pool !== params.poolid) fail(`VM ${id} is not a pool member`);
  } else if (vm.pool === params.poolid) fail(`VM ${id} is already a pool member`);
  else if (vm.pool) {
    if (params['allow-move'] !== '1') fail(`VM ${id} belongs already to pool '${vm.pool}' and 'allow-move' is not set`);
    caller.require(`/pool/${vm.pool}`, 'Pool.Allocate');
  }
  return vm;
}

function update(request: PoolRequest): Promise<void> {
  const { world, caller, params } = request;
  return changeAccess(world, 'update pools', () => {
    const pool = requirePool(world, params.poolid);
    const remove = params.delete === '1';
    const vms = splitList(params.vms).map((id) => movedVm(request, id));
    const named = splitList(params.storage);
    for (const storage of named) {
      caller.require(`/storage/${storage}`, 'Permissions.Modify', 'Datastore.Allocate');
      if (pool.storages.includes(storage) !== remove) {
        fail(`Storage '${storage}' is ${remove ? 'not' : 'already'} a pool member`);
      }
    }
    for (const vm of vms) world.save(Object.assign(vm, { pool: remove ? undefined : pool.poolid }));
    const storages = remove
      ? pool.storages.filter((storage) => !named.includes(storage))
      : [...pool.storages, ...named];
    world.pools.set(pool.poolid, { ...pool, storages, comment: (params.comment ?? pool.comment)?.trim() || undefined });
  });
}

function remove({ world, params: { poolid: id } }: PoolRequest): Promise<void> {
  return changeAccess(world, 'delete pool', () => {
    const [storage] = requirePool(world, id).storages;
    const [vm] = vmsOf(world, id);
    const child = world.pools.keys().find((other) => other.startsWith(`${id}/`));
    if (child) fail(`pool '${id}' is not empty (contains pool '${child}')`);
    if (vm) fail(`pool '${id}' is not empty (contains VM ${vm.vmid})`);
    if (storage) fail(`pool '${id}' is not empty (contains storage '${storage}')`);
    world.pools.delete(id);
    world.revoke(({ path }) => path === `/pool/${id}`);
  });
}

export const poolRoutes = [
  route('GET /pools', { params: { poolid: poolId, type: { ...type, requires: 'poolid' } } }, (request) => {
    const { world, caller, params } = request;
    if (params.poolid === undefined) {
      const visible = world.pools.values().filter((pool) => caller.has(`/pool/${pool.poolid}`, 'Pool.Audit'));
      return unordered(visible).map((pool) => ({ poolid: pool.poolid, comment: pool.comment }));
    }
    caller.require(`/pool/${params.poolid}`, 'Pool.Audit');
    return [describe(world, params.poolid, params.type)];
  }),

  route(
    'GET /pools/{poolid}',
    { allow: needs('/pool/{poolid}', 'Pool.Audit'), params: { type } },
    ({ world, params }) => describe(world, params.poolid, params.type),
  ),

  route('POST /pools', { allow, params: { poolid, comment: text } }, ({ world, params }) =>
    changeAccess(world, 'create pool', () => {
      const parent = /^(.+)\//.exec(params.poolid)?.[1];
      if (world.pools.has(params.poolid)) fail(`pool '${params.poolid}' already exists`);
      if (parent && !world.pools.has(parent)) fail(`parent '${parent}' of pool '${params.poolid}' does not exist`);
      if (world.major === 9 && !/(^|\/)[a-z][^/]*$/i.test(params.poolid)) fail('pool name must start with a letter');
      world.pools.set(params.poolid, {
        poolid: params.poolid,
        comment: params.comment?.trim() || undefined,
        storages: [],
      });
    }),
  ),

  route('PUT /pools', { allow, params: { poolid, ...edits } }, update),
  route('PUT /pools/{poolid}', { allow, params: edits }, update),
  route('DELETE /pools', { allow, params: { poolid } }, remove),
  route('DELETE /pools/{poolid}', { allow }, remove),
];
