import { digestOver, requireSame } from '../api/digest.ts';
import { badParameters, fail } from '../api/errors.ts';
import type { Fields } from '../api/fields.ts';
import { flag, listOf, required, text } from '../api/fields.ts';
import { configId, digest, nodeName } from '../api/formats.ts';
import { needs, route } from '../api/route.ts';
import { edited, typed, underLock } from '../api/sections.ts';
import type { Mapping, World } from '../world.ts';

const SEEING = ['Mapping.Audit', 'Mapping.Use', 'Mapping.Modify'];
const allow = needs('/mapping/pci', 'Mapping.Modify');
/** One entry for each device, such as `node=pve,path=0000:01:00.0,id=10de:2684`. */
const map = { ...text, repeated: true };
const FIELDS: Fields = { description: text, mdev: flag, 'live-migration-capable': flag };

const requireMapping = (world: World, id: string): Mapping =>
  world.mappings.get(id) ?? fail(`mapping '${id}' not found`);

/** The devices that a mapping gives on a node. */
export function devicesOn(world: World, id: string, node: string): string[] {
  return (world.mappings.get(id)?.map ?? []).filter((entry) => entry.split(',').includes(`node=${node}`));
}

function save(world: World, { id, map: entries, ...rest }: Mapping, params: Record<string, string | undefined>): void {
  const before = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, String(value)]));
  const devices = params.map?.split('\0') ?? entries;
  const wrong = devices.find((entry) => !['node', 'path', 'id'].every((key) => `,${entry}`.includes(`,${key}=`)));
  if (wrong !== undefined) badParameters({ map: 'invalid format - format error' });
  world.mappings.set(id, { ...typed(edited(before, FIELDS, params), FIELDS), id, map: devices });
}

export const mappingRoutes = [
  route('GET /cluster/mapping/pci', { params: { 'check-node': nodeName } }, ({ world, caller, params }) => {
    const node = params['check-node'];
    const checks = (id: string): object[] =>
      devicesOn(world, id, node ?? '').length > 0
        ? []
        : [{ severity: 'warning', message: `No mapping for node ${node}.` }];
    const visible = world.mappings.values().filter(({ id }) => caller.has(`/mapping/pci/${id}`, ...SEEING));
    return visible.map((mapping) => ({
      ...mapping,
      type: 'pci',
      digest: digestOver(world.mappings.values()),
      checks: node ? checks(mapping.id) : undefined,
    }));
  }),

  route('GET /cluster/mapping/pci/{id}', { allow: needs('/mapping/pci/{id}', ...SEEING) }, ({ world, params }) => ({
    ...requireMapping(world, params.id),
    id: undefined,
    type: 'pci',
  })),

  route(
    'POST /cluster/mapping/pci',
    { allow, params: { ...FIELDS, id: required(configId), map: required(map) } },
    ({ world, params }) => {
      const { id } = params;
      if (world.mappings.has(id)) fail(`create hardware mapping failed: pci ID '${id}' already defined`);
      save(world, { id, map: [] }, params);
    },
  ),

  route(
    'PUT /cluster/mapping/pci/{id}',
    { allow: needs('/mapping/pci/{id}', 'Mapping.Modify'), params: { ...FIELDS, map, delete: listOf(text), digest } },
    ({ world, params }) =>
      underLock('update hardware mapping failed: ', () => {
        requireSame(world.mappings.values(), params.digest);
        save(world, requireMapping(world, params.id), params);
      }),
  ),

  route('DELETE /cluster/mapping/pci/{id}', { allow }, ({ world, params }) => world.mappings.delete(params.id)),
];
