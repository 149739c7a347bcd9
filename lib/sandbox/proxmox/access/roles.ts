import { badParameters, fail } from '../api/errors.ts';
import { type Field, flag, listOf, required, splitList, text } from '../api/fields.ts';
import { roleId } from '../api/formats.ts';
import { needs, route, unordered } from '../api/route.ts';
import type { World } from '../world.ts';
import { changeAccess } from './change.ts';
import { BUILT_IN_ROLES, PRIVILEGES, privilegesOfRole } from './privileges.ts';

const privs: Field = listOf({
  ...text,
  check: (word, major) => (PRIVILEGES[major].includes(word) ? undefined : `invalid privilege '${word}'`),
});
const allow = needs('/access', 'Sys.Modify');

export function requireRole(world: World, roleid: string): string[] {
  return privilegesOfRole(world, roleid) ?? fail(`role '${roleid}' does not exist`);
}

export const roleRoutes = [
  route('GET /access/roles', {}, ({ world }) =>
    unordered([...BUILT_IN_ROLES, ...world.roles.keys()]).map((roleid) => ({
      roleid,
      privs: requireRole(world, roleid).join(','),
      special: Number(BUILT_IN_ROLES.includes(roleid)),
    })),
  ),

  route('GET /access/roles/{roleid}', {}, ({ world, params }) =>
    Object.fromEntries(requireRole(world, params.roleid).map((privilege) => [privilege, 1])),
  ),

  route('POST /access/roles', { allow, params: { roleid: required(roleId), privs } }, ({ world, params }) => {
    const { roleid } = params;
    if (/^pve/i.test(roleid)) {
      badParameters({ roleid: "cannot use role ID starting with the (case-insensitive) 'PVE' namespace" });
    }
    return changeAccess(world, 'create role', () => {
      if (privilegesOfRole(world, roleid)) fail(`role '${roleid}' already exists`);
      world.roles.set(roleid, splitList(params.privs));
    });
  }),

  route('PUT /access/roles/{roleid}', { allow, params: { privs, append: flag } }, ({ world, params }) => {
    const { roleid } = params;
    if (BUILT_IN_ROLES.includes(roleid)) fail(`auto-generated role '${roleid}' cannot be modified`);
    return changeAccess(world, 'update role', () => {
      const before = requireRole(world, roleid);
      world.roles.set(roleid, [...(params.append === '1' ? before : []), ...splitList(params.privs)]);
    });
  }),

  route('DELETE /access/roles/{roleid}', { allow }, ({ world, params: { roleid } }) => {
    if (BUILT_IN_ROLES.includes(roleid)) fail(`auto-generated role '${roleid}' cannot be deleted`);
    return changeAccess(world, 'delete role', () => {
      requireRole(world, roleid);
      world.roles.delete(roleid);
      world.revoke((grant) => grant.roleid === roleid);
    });
  }),
];
