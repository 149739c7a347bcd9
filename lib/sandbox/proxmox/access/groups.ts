import { fail } from '../api/errors.ts';
import { required, text } from '../api/fields.ts';
import { groupId } from '../api/formats.ts';
import { needs, route, unordered } from '../api/route.ts';
import type { User, World } from '../world.ts';
import { changeAccess } from './change.ts';

const allow = needs('/access/groups', 'Group.Allocate');

function membersOf(world: World, groupid: string): User[] {
  if (!world.groups.has(groupid)) fail(`group '${groupid}' does not exist`);
  return world.users.values().filter(({ groups }) => groups.includes(groupid));
}

const memberIds = (world: World, groupid: string): string[] => membersOf(world, groupid).map(({ userid }) => userid);

export const groupRoutes = [
  route('GET /access/groups', {}, ({ world, caller }) =>
    unordered(world.groups.values())
      .filter(({ groupid }) => caller.has(`/access/groups/${groupid}`, 'User.Modify', 'Sys.Audit', 'Group.Allocate'))
      .map((group) => ({ ...group, users: memberIds(world, group.groupid).join(',') })),
  ),

  route(
    'GET /access/groups/{groupid}',
    { allow: needs('/access/groups', 'Sys.Audit', 'Group.Allocate') },
    ({ world, params }) => ({
      members: memberIds(world, params.groupid),
      comment: world.groups.get(params.groupid)?.comment,
    }),
  ),

  route('POST /access/groups', { allow, params: { groupid: required(groupId), comment: text } }, ({ world, params }) =>
    changeAccess(world, 'create group', () => {
      if (world.groups.has(params.groupid)) fail(`group '${params.groupid}' already exists`);
      world.groups.set(params.groupid, params);
    }),
  ),

  route('PUT /access/groups/{groupid}', { allow, params: { comment: text } }, ({ world, params }) =>
    changeAccess(world, 'update group', () => {
      const group = world.groups.get(params.groupid) ?? fail(`group '${params.groupid}' does not exist`);
      world.groups.set(params.groupid, { ...group, ...params });
    }),
  ),

  route('DELETE /access/groups/{groupid}', { allow }, ({ world, params: { groupid } }) =>
    changeAccess(world, 'delete group', () => {
      for (const user of membersOf(world, groupid)) {
        world.users.set(user.userid, { ...user, groups: user.groups.filter((group) => group !== groupid) });
      }
      world.groups.delete(groupid);
      world.revoke(({ type, ugid }) => type === 'group' && ugid === groupid);
    }),
  ),
];
