// Work that a run's token need not be able to do: the admin stands in for it, if one is given.

import type { ReadContext, WriteContext } from '../../sdk/index.ts';
import type { ProxmoxReader, ProxmoxWriter } from './client.ts';
import { adminReader, adminWriter, proxmoxReader, proxmoxWriter } from './connect.ts';
import type { Need } from './privileges.ts';
import { missingPrivileges, requirePrivileges } from './privileges.ts';

/** Privileges on one ACL path. */
export type Rights = readonly [path: string, ...needs: Need[]];

async function holds(pve: ProxmoxReader, rights: readonly Rights[]): Promise<boolean> {
  for (const [path, ...needs] of rights) if ((await missingPrivileges(pve, path, needs)).length > 0) return false;
  return true;
}

/** The run's own login if it has these rights, or else the admin's if that has them. */
export async function findEntitled(ctx: ReadContext, rights: readonly Rights[]): Promise<ProxmoxReader | undefined> {
  for (const connect of [proxmoxReader, adminReader]) {
    const pve = await connect(ctx);
    if (pve && (await holds(pve, rights))) return pve;
  }
  return undefined;
}

export async function requireEntitled(ctx: ReadContext, rights: readonly Rights[], purpose: string): Promise<void> {
  if (await findEntitled(ctx, rights)) return;
  for (const [path, ...needs] of rights) await requirePrivileges(await proxmoxReader(ctx), path, needs, purpose);
}

/** Without such a login it is the run's own, which Proxmox then refuses. */
export async function entitledWriter(ctx: WriteContext, rights: readonly Rights[]): Promise<ProxmoxWriter> {
  const own = await proxmoxWriter(ctx);
  return (await holds(own, rights)) ? own : ((await adminWriter(ctx)) ?? own);
}
