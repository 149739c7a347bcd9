import { requireSame, withDigest } from '../api/digest.ts';
import { fail } from '../api/errors.ts';
import type { Fields, Properties } from '../api/fields.ts';
import { flag, integer, listOf, oneOf, required, since9, text } from '../api/fields.ts';
import { configId, digest } from '../api/formats.ts';
import { needs, route, unordered } from '../api/route.ts';
import { edited, typed, underLock } from '../api/sections.ts';
import type { World } from '../world.ts';
import { dropFromHa, sidOf } from './config.ts';
import { bringAllAbout } from './manager.ts';

export const haReading = { allow: needs('/', 'Sys.Audit') };
export const haWriting = { allow: needs('/', 'Sys.Console') };

const RESOURCE: Fields = {
  state: oneOf('started stopped enabled disabled ignored'),
  comment: { ...text, max: 4096 },
  group: configId,
  max_restart: integer(0),
  max_relocate: integer(0),
  failback: since9(flag),
};
const GROUP: Fields = { nodes: listOf(text), restricted: flag, nofailback: flag, comment: text };
const editing = { delete: listOf(text), digest };

const fullSid = (sid: string): string => (sid.includes(':') ? sid : sidOf(sid));
const resourcesOf = (world: World): Record<string, unknown>[] =>
  world.haResources.values().map((one) => typed(one, RESOURCE));
const groupsOf = (world: World): object[] => world.haGroups.values().map((one) => typed(one, GROUP));

function requireGroup(world: World, group: string | undefined): void {
  if (group === undefined) return;
  if (world.major > 8) fail("invalid parameter 'group': ha groups have been migrated to rules");
  if (!world.haGroups.has(group)) fail(`HA group '${group}' does not exist`);
}

function requireGroups(world: World, verb: string): void {
  if (world.major > 8) fail(`cannot ${verb}: ha groups have been migrated to rules`);
}

function save(world: World, resource: Properties): void {
  world.haResources.set(resource.sid ?? '', resource);
  bringAllAbout(world);
}

export const haResourceRoutes = [
  route('GET /cluster/ha/resources', haReading, ({ world }) => unordered(withDigest(resourcesOf(world)))),
  route('GET /cluster/ha/resources/{sid}', haReading, ({ world, params }) => {
    const sid = fullSid(params.sid);
    return withDigest(resourcesOf(world)).find((one) => one.sid === sid) ?? fail(`no such resource '${sid}'`);
  }),
  route(
    'POST /cluster/ha/resources',
    { ...haWriting, params: { ...RESOURCE, sid: required(text) } },
    ({ world, params }) => {
      const sid = fullSid(params.sid);
      const [type, id = ''] = sid.split(':');
      requireGroup(world, (params as Properties).group);
      const vm = world.vms.get(id) ?? fail(`resource '${sid}' does not exist in cluster`);
      if (type === 'ct' && vm.type !== 'lxc') fail(`resource '${sid}' - guest with ID ${id} is not a container`);
      if (world.haResources.has(sid)) fail(`create resource failed: resource ID '${sid}' already defined`);
      save(world, edited({ sid, type: 'vm' }, RESOURCE, params));
    },
  ),
  route(
    'PUT /cluster/ha/resources/{sid}',
    { ...haWriting, params: { ...RESOURCE, ...editing } },
    ({ world, params }) => {
      requireGroup(world, (params as Properties).group);
      underLock('update resources config failed: ', () => {
        requireSame(resourcesOf(world), params.digest);
        const sid = fullSid(params.sid);
        save(world, edited(world.haResources.get(sid) ?? fail(`no such resource '${sid}'`), RESOURCE, params));
      });
    },
  ),
  route(
    'DELETE /cluster/ha/resources/{sid}',
    { ...haWriting, params: { purge: since9(flag) } },
    ({ world, params }) => {
      const sid = fullSid(params.sid);
      if (!world.haResources.has(sid)) fail(`cannot delete service '${sid}', not HA managed!`);
      dropFromHa(world, sid);
    },
  ),

  route('GET /cluster/ha/groups', haReading, ({ world }) => {
    requireGroups(world, 'index groups');
    return unordered(withDigest(groupsOf(world)));
  }),
  route(
    'POST /cluster/ha/groups',
    { ...haWriting, params: { ...GROUP, group: required(configId), nodes: required(listOf(text)) } },
    ({ world, params }) => {
      requireGroups(world, 'create group');
      if (world.haGroups.has(params.group))
        fail(`create ha group failed: ha group ID '${params.group}' already defined`);
      world.haGroups.set(params.group, edited({ group: params.group, type: 'group' }, GROUP, params));
    },
  ),
  route('PUT /cluster/ha/groups/{group}', { ...haWriting, params: { ...GROUP, ...editing } }, ({ world, params }) => {
    requireGroups(world, 'update group');
    underLock('update ha group failed: ', () => {
      requireSame(groupsOf(world), params.digest);
      const group = world.haGroups.get(params.group) ?? fail(`no such ha group '${params.group}'`);
      world.haGroups.set(params.group, edited(group, GROUP, params));
    });
    bringAllAbout(world);
  }),
  route('DELETE /cluster/ha/groups/{group}', haWriting, ({ world, params }) => {
    requireGroups(world, 'delete group');
    const user = world.haResources.values().find(({ group }) => group === params.group);
    if (user) fail(`delete ha group failed: ha group is used by service '${user.sid}'`);
    world.haGroups.delete(params.group);
  }),
];
