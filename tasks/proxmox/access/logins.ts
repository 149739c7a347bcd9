import {
  adminReader,
  findStoredToken,
  missingPrivileges,
  type Need,
  noLogin,
  type ProxmoxReader,
  tokenReader,
} from '../../../lib/clients/proxmox/index.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';

/** The privileges that some work takes, by ACL path. */
export type Needs = readonly (readonly [path: string, need: Need])[];

/** Without these, the lists of users and grants come back short. */
const TO_AUDIT: Needs = [
  ['/access', 'Sys.Audit'],
  ['/access/groups', ['Sys.Audit', 'User.Modify']],
];

/** Says what the identity lacks, if anything. */
export async function shortfall(pve: ProxmoxReader, needs: Needs): Promise<string | undefined> {
  for (const [path, need] of needs) {
    const [missing] = await missingPrivileges(pve, path, [need]);
    if (missing !== undefined) return `${pve.identity} lacks ${missing} on ${path}`;
  }
  return undefined;
}

export function adminNeeded(work: string, why: string): IchorError {
  return new IchorError(
    `${work} takes an admin login, but ${why}. To work with the access that you have, add --skip-tags access`,
    { hint: 'For an admin login, set proxmox_username and proxmox_password (or PM_USER and PM_PASS), or proxmox_ssh.' },
  );
}

/** The token that runs use, if it is stored and works. Preferring it spares most runs an admin login. */
export async function runToken(ctx: ReadContext): Promise<ProxmoxReader | undefined> {
  return tokenReader(ctx, await findStoredToken(ctx));
}

/** For what any login may read. */
export async function anyReader(ctx: ReadContext): Promise<ProxmoxReader> {
  const pve = (await runToken(ctx)) ?? (await adminReader(ctx));
  if (pve) return pve;
  throw await noLogin(ctx);
}

/** A reader that sees all users and grants, if there is one. */
export async function findAuditor(ctx: ReadContext): Promise<ProxmoxReader | undefined> {
  for (const connect of [runToken, adminReader]) {
    const pve = await connect(ctx);
    if (pve && (await shortfall(pve, TO_AUDIT)) === undefined) return pve;
  }
  return undefined;
}

export async function auditor(ctx: ReadContext): Promise<ProxmoxReader> {
  const pve = await findAuditor(ctx);
  if (pve) return pve;
  const why = await shortfall((await adminReader(ctx)) ?? (await anyReader(ctx)), TO_AUDIT);
  throw adminNeeded('seeing users and their grants', why ?? 'none is set');
}
