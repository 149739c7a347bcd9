import { fail } from '../api/errors.ts';
import { flag, required, text } from '../api/fields.ts';
import { configId, nodeName } from '../api/formats.ts';
import { needs, route } from '../api/route.ts';
import type { Mapping, World } from '../world.ts';

const SEEING = ['Mapping.Audit', 'Mapping.Use', 'Mapping.Modify'];
const allow = needs('/mapping/pci', 'Mapping.Modify');
/** One entry for each device, such as `node=pve,path=0000:01:00.0,id=10de:2684`. */
const map = required({ ...text, repeated: true });

const requireMapping = (world: World, id: string): Mapping =>
  world.mappings.get(id) ?? fail(`mapping '${id}' not found`);

/** The devices that a mapping gives on a node. */
export function devicesOn(world: World, id: string, node: string): string[] {
  return (world.mappings.get(id)?.map ?? []).filter((entry) => entry.split(',').includes(`node=${node}`));
}

export const mappingRoutes = [
  route('GET /cluster/mapping/pci', { params: { 'check-node': nodeName } }, ({ world, caller, params }) => {
    const node = params['check-node'];
    const checks = (id: string): object[] =>
      devicesOn(world, id, node ?? '').length > 0
        ? []
        : [{ severity: 'warning', message: `No mapping for node ${node}.` }];
    const visible = world.mappings.values().filter(({ id }) => caller.has(`/mapping/pci/${id}`, ...SEEING));
    return visible.map((mapping) => ({ ...mapping, type: 'pci', checks: node ? checks(mapping.id) : undefined }));
  }),

  route('GET /cluster/mapping/pci/{id}', { allow: needs('/mapping/pci/{id}', ...SEEING) }, ({ world, params }) => ({
    ...requireMapping(world, params.id),
    id: undefined,
    type: 'pci',
  })),

  route(
    'POST /cluster/mapping/pci',
    { allow, params: { id: required(configId), map, description: text, mdev: flag } },
    ({ world, params: { id, description, map: entries } }) => {
      if (world.mappings.has(id)) fail(`create hardware mapping failed: pci ID '${id}' already defined`);
      world.mappings.set(id, { id, description, map: entries.split('\0') });
    },
  ),

  route('DELETE /cluster/mapping/pci/{id}', { allow }, ({ world, params }) => world.mappings.delete(params.id)),
];
