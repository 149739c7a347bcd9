import { badParameters, fail } from '../api/errors.ts';
import { flag, listOf, required, splitList, text } from '../api/fields.ts';
import { fullTokenId, groupId, roleId, userId } from '../api/formats.ts';
import { type Gate, route } from '../api/route.ts';
import type { Grant, World } from '../world.ts';
import { Caller, normalizePath, ROOT } from './caller.ts';
import { changeAccess } from './change.ts';
import { requireRole } from './roles.ts';
import { requireToken } from './tokens.ts';

const KNOWN_PATHS = [
  /^\/(access(\/(groups|realm)(\/[\w.-]+)?)?)?$/,
  /^\/(nodes|storage)(\/[\w.-]+)?$/,
  /^\/pool(\/[\w.-]+){0,3}$/,
  /^\/vms(\/[1-9]\d{2,})?$/,
  /^\/sdn(\/(controllers|dns|ipams|fabrics)(\/[\w.-]+)?|\/zones(\/[\w.-]+(\/[\w.-]+(\/[1-9]\d{0,3})?)?)?)?$/,
  /^\/mapping(\/[\w.-]+){0,2}$/,
];
const USUAL_PATHS = ['/', '/access', '/access/groups', '/nodes', '/pool', '/sdn', '/storage', '/vms'];
const ALLOCATORS: Record<string, string> = { storage: 'Datastore.Allocate', vms: 'VM.Allocate', pool: 'Pool.Allocate' };

/** Whoever may allocate an object may also share it. */
function sharers(path: string): string[] {
  const allocator = ALLOCATORS[/^\/(storage|vms|pool)\/./.exec(path)?.[1] ?? ''];
  return ['Permissions.Modify', ...(allocator ? [allocator] : [])];
}

const mayShare: Gate = ({ caller, params: { path = '' } }) => caller.require(normalizePath(path), ...sharers(path));

function requireSubject(world: World, type: Grant['type'], ugid: string): void {
  if (type === 'token') {
    const { user, token = '' } = new Caller(world, ugid);
    requireToken(world, user, token);
  } else if (!(type === 'user' ? world.users : world.groups).has(ugid)) fail(`${type} '${ugid}' does not exist`);
}

function requireNoMoreThanHeld(world: World, caller: Caller, path: string, role: string): void {
  if (caller.has(path, 'Permissions.Modify')) return;
  if (!requireRole(world, role).every((privilege) => caller.has(path, privilege))) {
    badParameters({ role: `Cannot add role '${role}' - requires 'Permissions.Modify' or superset of privileges.` });
  }
}

function pathsOfInterest(world: World): string[] {
  const members = [
    ...world.vms.values().flatMap(({ vmid, pool }) => (pool ? [`/vms/${vmid}`] : [])),
    ...world.pools.values().flatMap(({ storages }) => storages.map((storage) => `/storage/${storage}`)),
  ];
  // The levels above an entry count as well.
  const levels = world.acl.values().flatMap(({ path }) => {
    const parts = path.split('/');
    return parts.map((_, index) => normalizePath(parts.slice(0, index + 1).join('/')));
  });
  return [...new Set([...USUAL_PATHS, ...levels, ...members])];
}

const aclParams = {
  path: required(text),
  roles: required(listOf(roleId)),
  users: listOf(userId),
  groups: listOf(groupId),
  tokens: listOf(fullTokenId),
  propagate: flag,
  delete: flag,
};

export const aclRoutes = [
  route('GET /access/acl', {}, ({ world, caller }) => {
    const seesAll = caller.has('/access', 'Sys.Audit');
    const visible = world.acl.values().filter(({ path }) => seesAll || caller.has(path, ...sharers(path)));
    return visible.sort((a, b) => a.path.localeCompare(b.path));
  }),

  route('PUT /access/acl', { allow: mayShare, params: aclParams }, ({ world, caller, params }) => {
    const subjects = (['user', 'group', 'token'] as const).flatMap((type) =>
      splitList(params[`${type}s`]).map((ugid) => ({ type, ugid })),
    );
    const missing = "either 'users', 'groups' or 'tokens' is required.";
    if (subjects.length === 0) badParameters({ users: missing, groups: missing, tokens: missing });
    const path = normalizePath(params.path);
    const remove = params.delete === '1';
    if (!remove && !KNOWN_PATHS.some((shape) => shape.test(path))) {
      badParameters({ path: `invalid ACL path '${params.path}'` });
    }
    return changeAccess(world, 'ACL update', () => {
      const propagate = Number(params.propagate ?? 1);
      const grants = splitList(params.roles).flatMap((roleid) => {
        requireRole(world, roleid);
        requireNoMoreThanHeld(world, caller, path, roleid);
        return subjects.map((subject): Grant => ({ path, roleid, propagate, ...subject }));
      });
      for (const { type, ugid } of subjects) requireSubject(world, type, ugid);
      // A grant to root@pam is accepted and never stored.
      for (const grant of grants.filter(({ ugid }) => ugid !== ROOT)) {
        const key = [path, grant.type, grant.ugid, grant.roleid].join(' ');
        if (remove) world.acl.delete(key);
        else world.acl.set(key, grant);
      }
    });
  }),

  route('GET /access/permissions', { params: { path: text, userid: text } }, ({ world, caller, params }) => {
    const subject = params.userid === undefined ? caller : new Caller(world, params.userid);
    if (subject.id !== caller.id && subject.user !== caller.id) caller.require('/access', 'Sys.Audit');
    if (params.path !== undefined) return { [params.path]: subject.privilegesAt(normalizePath(params.path)) };
    const held = pathsOfInterest(world).map((path) => [path, subject.privilegesAt(path)] as const);
    return Object.fromEntries(held.filter(([, privileges]) => Object.keys(privileges).length > 0));
  }),
];
