import {
  adminReader,
  adminWriter,
  apiPath,
  type Guest,
  missingPrivileges,
  type ProxmoxReader,
  proxmoxWriter,
  requirePrivileges,
} from '../../../lib/clients/proxmox/index.ts';
import type { WriteContext } from '../../../lib/sdk/index.ts';
import { mustStay } from '../../../lib/sdk/index.ts';
import { stayingGuests } from '../shared/in-use.ts';
import { type IsoParams, volumeId } from './params.ts';

/** It also allows deleting any disk on the storage, so a run's token is better off without it. */
const TO_DELETE = ['Datastore.Allocate'];

async function mayDelete(pve: ProxmoxReader | undefined, { storage }: IsoParams): Promise<boolean> {
  return pve !== undefined && (await missingPrivileges(pve, `/storage/${storage}`, TO_DELETE)).length === 0;
}

/** Whether the ISO may go. Proxmox would delete one that a VM needs, and that VM would no longer start. */
export async function isRemovable(
  pve: ProxmoxReader,
  iso: IsoParams,
  sees: (guest: Guest) => boolean,
): Promise<boolean> {
  const { ctx } = pve;
  const volid = volumeId(iso);
  const remover = (await mayDelete(pve, iso)) ? pve : await adminReader(ctx);
  if (!remover || !(await mayDelete(remover, iso))) {
    if (iso.state === 'absent') await requirePrivileges(pve, `/storage/${iso.storage}`, TO_DELETE, 'delete an ISO');
    ctx.warn(`Keeping ${volid}: deleting it takes Datastore.Allocate or an admin login.`);
    return false;
  }
  const names = (value: string): boolean => value.split(/[,=]/).includes(volid);
  const users = (await stayingGuests(remover, sees)).filter(({ values }) => values?.some(names) ?? true);
  const labels = users.map(({ label, values }) => (values ? label : `perhaps ${label}`));
  return !mustStay(ctx, volid, iso.state, labels);
}

export async function removeIso(iso: IsoParams, node: string, ctx: WriteContext): Promise<void> {
  const everyday = await proxmoxWriter(ctx);
  const pve = (await mayDelete(everyday, iso)) ? everyday : ((await adminWriter(ctx)) ?? everyday);
  const volid = volumeId(iso);
  const path = apiPath`/nodes/${node}/storage/${iso.storage}/content/${volid}`;
  await pve.runTask('DELETE', path, {}, { what: `deleting ${volid}` });
}
