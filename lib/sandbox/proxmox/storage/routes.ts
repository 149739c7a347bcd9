import type { Caller } from '../access/caller.ts';
import { flag, splitList } from '../api/fields.ts';
import { storageId } from '../api/formats.ts';
import { route, unordered } from '../api/route.ts';
import type { World } from '../world.ts';
import { maySeeStorage } from './content.ts';
import { contentList, isOn, requireStorage, type Storage } from './storages.ts';

export function visibleStorages(world: World, caller: Caller): Storage[] {
  const sees = ({ storage }: Storage): boolean =>
    caller.has(`/storage/${storage}`, 'Datastore.Audit', 'Datastore.AllocateSpace');
  return unordered(world.storages.values().filter(sees));
}

function statusOf(
  world: World,
  node: string,
  storage: Storage,
): { used: number; total: number } & Record<string, unknown> {
  const enabled = Number(isOn(storage, node) && !storage.disabled);
  const usage = enabled ? world.volumes.usageOf(node, storage) : { total: 0, used: 0, avail: 0 };
  const { type, shared } = storage;
  return { type, content: storage.content.join(','), shared: Number(shared), enabled, active: enabled, ...usage };
}

export const storageRoutes = [
  route(
    'GET /nodes/{node}/storage',
    { daemon: true, params: { content: contentList, enabled: flag, storage: storageId } },
    ({ world, caller, params }) =>
      visibleStorages(world, caller)
        .filter(({ storage }) => (params.storage ?? storage) === storage)
        .filter(
          (storage) => !params.content || splitList(params.content).some((kind) => storage.content.includes(kind)),
        )
        .map((storage): Record<string, unknown> => {
          const status = statusOf(world, params.node, storage);
          return {
            storage: storage.storage,
            ...status,
            used_fraction: status.total ? status.used / status.total : undefined,
          };
        })
        .filter(({ enabled }) => params.enabled !== '1' || enabled),
  ),

  route('GET /nodes/{node}/storage/{storage}/status', { allow: maySeeStorage, daemon: true }, ({ world, params }) =>
    statusOf(world, params.node, requireStorage(world, params.node, params.storage)),
  ),
];
