import * as z from 'zod';
import { accessOutlook, type ProxmoxReader } from '../../lib/clients/proxmox/index.ts';
import { flag, IchorError, mustStay, oneOrMany, parseComment, presence } from '../../lib/sdk/index.ts';
import { mayBeMissing } from '../shared/may-be-missing.ts';
import { defineAccessTask } from './access/define.ts';
import { auditor } from './access/logins.ts';
import {
  deletion,
  findGrant,
  type Grant,
  grantResource,
  listGrants,
  listUsers,
  planGrant,
  ROOT,
  writeGrant,
} from './access/objects.ts';
import { aclPath, groupName, roleName, TOKEN_ID, userName } from './access/params.ts';
import { noteDepartingGrants, requireRole } from './access/sharing.ts';
import { idsOf, requireGroups } from './access/users.ts';

const params = z
  .strictObject({
    path: aclPath.describe('Where the roles hold, such as / or /pool/lab.'),
    roles: oneOrMany(roleName)
      .refine((roles) => roles.length > 0, 'must name a role')
      .describe('One role or several. Other roles that the holder has there are left alone.'),
    user: userName
      .refine((name) => name !== ROOT, `${ROOT} has every privilege, and Proxmox keeps no grant for it`)
      .optional()
      .describe('The user that holds them.'),
    group: groupName.optional().describe('The group that holds them.'),
    token: z
      .string()
      .regex(TOKEN_ID, 'must be user@realm!name')
      .optional()
      .describe('The token that holds them, as user@realm!name.'),
    propagate: flag.optional().describe('Whether they also hold below the path. New grants do.'),
    state: presence,
  })
  .refine(({ user, group, token }) => [user, group, token].filter(Boolean).length === 1, {
    message: 'give exactly one of user, group and token',
  });
type Params = z.output<typeof params>;
type Holder = Pick<Grant, 'type' | 'ugid'>;

function holderOf({ user, group, token = '' }: Params): Holder {
  if (user) return { type: 'user', ugid: user };
  return group ? { type: 'group', ugid: group } : { type: 'token', ugid: token };
}

function wantedGrants(wanted: Params, existing: readonly Grant[]): Grant[] {
  return [...new Set(wanted.roles)].map((roleid) => {
    const grant = { path: wanted.path, roleid, ...holderOf(wanted) };
    return { ...grant, propagate: wanted.propagate ?? findGrant(existing, grant)?.propagate ?? true };
  });
}

function idOf(wanted: Params): string {
  return grantResource({ path: wanted.path, roleid: wanted.roles.join(','), ...holderOf(wanted) });
}

async function requireHolder(pve: ProxmoxReader, { type, ugid }: Holder): Promise<void> {
  if (type === 'group') return requireGroups(pve, [ugid]);
  const existing = (await listUsers(pve)).flatMap((user) => [user.userid, ...idsOf(user)]);
  if (existing.includes(ugid) || mayBeMissing(pve.ctx, `${type} ${ugid}`)) return;
  throw new IchorError(`${type} ${ugid} does not exist`, { hint: `Make it first, with ensure-${type}.` });
}

/** A token has no more than its user has, so the tokens of other clusters depend on a shared user's grants. */
async function otherClustersTokens(pve: ProxmoxReader, name: string | undefined): Promise<string[]> {
  const user = (await listUsers(pve)).find(({ userid }) => userid === name);
  const marked = user?.tokens.filter(({ comment }) => parseComment(comment).mark !== undefined) ?? [];
  if (!user || marked.length === 0) return [];
  const { mark } = await pve.ctx.cluster();
  return idsOf(
    user,
    marked.filter(({ comment }) => parseComment(comment).mark !== mark),
  );
}

export default defineAccessTask<Params, Grant[]>({
  name: 'ensure-acl',
  summary: 'Proxmox roles granted to a user, group or token on a path.',
  description:
    'In Proxmox, grants on a deeper path replace those that the holder inherits, so a narrow grant can take rights ' +
    'away. Changing a grant takes an admin login.',
  example: `- ensure-acl:
    path: /pool/lab
    roles: [PVEVMUser]
    user: ops@pve`,
  returns: { path: 'The path, as Proxmox stores it.', roles: 'The roles.' },
  params,
  aliases: { role: 'roles' },
  id: idOf,
  needs: ({ path }) => [[path, 'Permissions.Modify']],

  async observe(wanted, ctx) {
    const pve = await auditor(ctx);
    const all = await listGrants(pve);
    const grants = wantedGrants(wanted, all);
    const existing = grants.flatMap((grant) => findGrant(all, grant) ?? []);
    if (ctx.removing) {
      const isShared = wanted.state === 'present' && existing.length > 0;
      if (isShared && mustStay(ctx, idOf(wanted), wanted.state, await otherClustersTokens(pve, wanted.user))) return [];
      await noteDepartingGrants(ctx, idOf(wanted), existing.map(grantResource));
    } else if (existing.length < grants.length) {
      for (const role of wanted.roles) await requireRole(pve, role);
      await requireHolder(pve, holderOf(wanted));
      (await accessOutlook(ctx)).grants.push(...grants);
    }
    return existing;
  },

  plan: (wanted, existing) => wantedGrants(wanted, existing).flatMap((grant) => planGrant(grant, existing)),

  async apply(wanted, { actual, changes }, admin) {
    for (const grant of wantedGrants(wanted, actual)) {
      if (changes.some(({ resource }) => resource === grantResource(grant))) await writeGrant(admin, grant, 'give');
    }
  },

  // Taking a grant away loses nothing, but as a part of destroy it waits for consent with the rest.
  planRemoval: ({ state }, existing) =>
    existing.map((grant) => deletion(grantResource(grant), state === 'absent' ? 'safe' : 'destroy')),

  async remove(_wanted, { actual }, admin) {
    for (const grant of actual) await writeGrant(admin, grant, 'take');
  },

  result: ({ path, roles }) => ({ path, roles }),
});
