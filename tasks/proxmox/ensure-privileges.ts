import * as z from 'zod';
import type { ProxmoxWriter } from '../../lib/clients/proxmox/index.ts';
import { accessOutlook, adminReader, apiPath } from '../../lib/clients/proxmox/index.ts';
import { defineAccessTask } from './access/define.ts';
import type { Needs } from './access/logins.ts';
import { anyReader, findAuditor, shortfall } from './access/logins.ts';
import type { Grant } from './access/objects.ts';
import {
  deletion,
  findGrant,
  listGrants,
  listRoles,
  planGrant,
  ROOT,
  roleResource,
  writeGrant,
} from './access/objects.ts';
import { TOKEN_ID } from './access/params.ts';
import { grantable } from './access/privilege-names.ts';
import { allPrivileges, planRole, privilegeList, privilegesOf, TO_CHANGE_ROLES, writeRole } from './access/roles.ts';

const params = z.strictObject({
  token: z.string().regex(TOKEN_ID, 'must be user@realm!name').describe('The token, as user@realm!name.'),
  privileges: privilegeList.default([]).describe('What it needs beyond its other roles. With none, there is no role.'),
});

type Params = z.output<typeof params>;

interface Actual {
  role: string;
  /** Unset if there is no such role. */
  held?: string[];
  wanted: string[];
  lacking: Grant[];
}

function grantsFor({ token }: Params, roleid: string): Grant[] {
  const [user = ''] = token.split('!');
  const grant = { path: '/', roleid, propagate: true };
  return [
    ...(user === ROOT ? [] : [{ ...grant, type: 'user', ugid: user } as const]),
    { ...grant, type: 'token', ugid: token },
  ];
}

const TO_CHANGE: Needs = [...TO_CHANGE_ROLES, ['/', 'Permissions.Modify']];

async function deleteRole({ role }: Actual, admin: ProxmoxWriter): Promise<void> {
  await admin.write('DELETE', apiPath`/access/roles/${role}`);
}

export default defineAccessTask<Params, Actual>({
  name: 'ensure-privileges',
  summary: "Further privileges for one cluster's token, in a role that is that cluster's alone.",
  description:
    'The role is named after the ownership mark, such as `ichor-homelab`, and is granted on `/`. Adding a privilege takes ' +
    'an admin login. One that is no longer needed goes when a run has such a login, and until then is only warned of.',
  example: `- ensure-privileges:
    token: ichor@pve!homelab
    privileges: [VM.Migrate, VM.Snapshot]`,
  returns: { role: 'The name of the role.', privileges: 'Its privileges, sorted.' },
  params,
  id: ({ token }) => `privileges of ${token}`,
  needs: () => TO_CHANGE,

  async observe(given, ctx) {
    const { mark: role } = await ctx.cluster();
    const roles = await listRoles(await anyReader(ctx));
    const held = privilegesOf(roles, role);
    if (ctx.removing) return { role, held, wanted: [], lacking: [] };
    const needed = grantable(ctx, { required: given.privileges, ifKnown: [] }, allPrivileges(roles));
    const spare = held?.filter((privilege) => !needed.includes(privilege)) ?? [];
    const admin = spare.length > 0 ? await adminReader(ctx) : undefined;
    const keeps = spare.length > 0 && (!admin || (await shortfall(admin, TO_CHANGE)) !== undefined);
    if (keeps)
      ctx.warn(`The role ${role} has ${spare.join(', ')} to spare. A run with an admin login takes that away.`);
    const wanted = keeps ? [...needed, ...spare].sort() : needed;
    if (wanted.length === 0) return { role, held, wanted, lacking: [] };

    const grants = grantsFor(given, role);
    const auditing = held && (await findAuditor(ctx));
    // Without a login that sees the grants, a role that is there is taken to have them.
    const existing = auditing ? await listGrants(auditing) : held ? grants : [];
    const outlook = await accessOutlook(ctx);
    outlook.roles.set(role, wanted);
    outlook.grants.push(...grants);
    return { role, held, wanted, lacking: grants.filter((grant) => !findGrant(existing, grant)) };
  },

  plan(_given, { role, held, wanted, lacking }) {
    const resource = roleResource(role);
    if (wanted.length === 0) return held ? [deletion(resource, 'safe')] : [];
    return [...planRole(resource, held, wanted), ...lacking.flatMap((grant) => planGrant(grant, []))];
  },

  async apply(_given, { actual }, admin) {
    if (actual.wanted.length === 0) return deleteRole(actual, admin);
    await writeRole(admin, actual.role, actual);
    for (const grant of actual.lacking) await writeGrant(admin, grant, 'give');
  },

  planRemoval: (_given, { role, held }) => (held ? [deletion(roleResource(role))] : []),
  remove: (_given, { actual }, admin) => deleteRole(actual, admin),
  result: (_given, { role, wanted }) => ({ role, privileges: wanted }),
});
