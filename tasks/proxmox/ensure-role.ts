import * as z from 'zod';
import { accessOutlook, apiPath } from '../../lib/clients/proxmox/index.ts';
import { mustStay, parseComment, presence, type ReadContext } from '../../lib/sdk/index.ts';
import { defineAccessTask } from './access/define.ts';
import { anyReader, auditor, findAuditor } from './access/logins.ts';
import { deletion, grantResource, listGrants, listRoles, listUsers, roleResource } from './access/objects.ts';
import { roleName } from './access/params.ts';
import { grantable } from './access/privilege-names.ts';
import { allPrivileges, planRole, privilegeList, privilegesOf, TO_CHANGE_ROLES, writeRole } from './access/roles.ts';
import { departingGrants } from './access/sharing.ts';
import { idsOf } from './access/users.ts';

const params = z
  .strictObject({
    name: roleName
      .refine((name) => !/^(pve.*|Administrator|NoAccess)$/i.test(name), 'is kept for the built-in roles of Proxmox')
      .describe('The name of the role.'),
    privileges: privilegeList.optional().describe('A list, or one string with spaces or commas between them.'),
    privileges_if_known: privilegeList
      .default([])
      .describe('Further privileges, granted only if the server has them, so that one task fits Proxmox VE 8 and 9.'),
    state: presence,
  })
  .refine(({ privileges, state }) => privileges !== undefined || state === 'absent', {
    message: 'is required',
    path: ['privileges'],
  });

interface Actual {
  /** Unset if there is no such role. */
  held?: string[];
  wanted: string[];
  inUse?: boolean;
}

async function holders(ctx: ReadContext, name: string): Promise<string[]> {
  const departing = await departingGrants(ctx);
  const grants = await listGrants(await auditor(ctx));
  return grants.filter((one) => one.roleid === name && !departing.has(grantResource(one))).map(({ ugid }) => ugid);
}

/** What another cluster has added to a role that they share may be what it needs. */
async function keptForOthers(ctx: ReadContext, name: string, spare: readonly string[]): Promise<readonly string[]> {
  const pve =
    spare.length > 0 && (await ctx.vars.get('cluster_name')) !== undefined ? await findAuditor(ctx) : undefined;
  if (!pve) return [];
  const [{ mark }, users, grants] = await Promise.all([ctx.cluster(), listUsers(pve), listGrants(pve)]);
  const theirs = users.flatMap((user) =>
    idsOf(
      user,
      user.tokens.filter(({ comment }) => (parseComment(comment).mark ?? mark) !== mark),
    ),
  );
  const sharer = grants.find(({ roleid, ugid }) => roleid === name && theirs.includes(ugid));
  if (!sharer) return [];
  ctx.warn(
    `The role ${name} keeps ${spare.join(', ')}, since ${sharer.ugid} has it too. Give one cluster more with proxmox_extra_privileges.`,
  );
  return spare;
}

export default defineAccessTask<z.output<typeof params>, Actual>({
  name: 'ensure-role',
  summary: 'A Proxmox role with exactly these privileges.',
  description:
    'A misspelt privilege is refused before anything changes. Clusters may share a role, so it bears no mark, and ' +
    "is removed only when it is granted to nobody. While another cluster's token has it, no privilege is taken away. " +
    'Changing it takes an admin login.',
  example: `- ensure-role:
    name: Builder
    privileges: [VM.Allocate, VM.Audit, VM.PowerMgmt]
    privileges_if_known: [VM.GuestAgent.Audit, VM.Monitor]`,
  returns: { name: 'The name of the role.', privileges: 'Its privileges on this server, sorted.' },
  params,
  aliases: { roleid: 'name', privs: 'privileges' },
  id: ({ name }) => roleResource(name),

  needs: () => TO_CHANGE_ROLES,

  async observe({ name, privileges = [], privileges_if_known, state }, ctx) {
    const roles = await listRoles(await anyReader(ctx));
    const held = privilegesOf(roles, name);
    if (ctx.removing) {
      return { held, wanted: [], inUse: held && mustStay(ctx, roleResource(name), state, await holders(ctx, name)) };
    }
    const declared = grantable(ctx, { required: privileges, ifKnown: privileges_if_known }, allPrivileges(roles));
    const spare = held?.filter((privilege) => !declared.includes(privilege)) ?? [];
    const wanted = [...declared, ...(await keptForOthers(ctx, name, spare))].sort();
    (await accessOutlook(ctx)).roles.set(name, wanted);
    return { held, wanted };
  },

  plan: ({ name }, { held, wanted }) => planRole(roleResource(name), held, wanted),
  apply: ({ name }, { actual }, admin) => writeRole(admin, name, actual),

  planRemoval: ({ name }, { held, inUse }) => (held && !inUse ? [deletion(roleResource(name))] : []),

  async remove({ name }, _work, admin) {
    await admin.write('DELETE', apiPath`/access/roles/${name}`);
  },

  result: ({ name }, { wanted }) => ({ name, privileges: wanted }),
});
