import type { ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { missingPrivileges, proxmoxReader, requirePrivileges } from '../../../lib/clients/proxmox/index.ts';
import type { ReadContext } from '../../../lib/sdk/index.ts';

/** Proxmox leaves nothing out of these lists: it refuses them whole. So a login that may not read one has made nothing in it. */
export async function mayAudit(pve: ProxmoxReader): Promise<boolean> {
  return (await missingPrivileges(pve, '/', ['Sys.Audit'])).length === 0;
}

export async function auditingReader(ctx: ReadContext, what: string): Promise<ProxmoxReader> {
  const pve = await proxmoxReader(ctx);
  await requirePrivileges(pve, '/', ['Sys.Audit'], `see ${what}`);
  return pve;
}
