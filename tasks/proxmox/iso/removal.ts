import type { Guest, ProxmoxReader, Rights } from '../../../lib/clients/proxmox/index.ts';
import { apiPath, entitledWriter, findEntitled, requireEntitled } from '../../../lib/clients/proxmox/index.ts';
import type { WriteContext } from '../../../lib/sdk/index.ts';
import { mustStay } from '../../../lib/sdk/index.ts';
import { guestsWith } from '../shared/in-use.ts';
import type { IsoParams } from './params.ts';
import { volumeId } from './params.ts';

/** It also allows deleting any disk on the storage, so a run's token need not have it. */
export const toDeleteFrom = (storage: string): Rights[] => [[`/storage/${storage}`, 'Datastore.Allocate']];

/** The guests that need the file. Proxmox would delete it all the same, and they would no longer start. */
export function usersOfFile(pve: ProxmoxReader, volid: string, sees: (guest: Guest) => boolean): Promise<string[]> {
  return guestsWith(pve, (parts) => parts.includes(volid), sees);
}

export async function isRemovable(
  pve: ProxmoxReader,
  iso: IsoParams,
  sees: (guest: Guest) => boolean,
): Promise<boolean> {
  const { ctx } = pve;
  const volid = volumeId(iso);
  const remover = await findEntitled(ctx, toDeleteFrom(iso.storage));
  if (remover) return !mustStay(ctx, volid, iso.state, await usersOfFile(remover, volid, sees));
  if (iso.state === 'absent') await requireEntitled(ctx, toDeleteFrom(iso.storage), 'delete an ISO');
  ctx.warn(`Keeping ${volid}: deleting it takes Datastore.Allocate or an admin login.`);
  return false;
}

export async function removeFile(ctx: WriteContext, node: string, volid: string): Promise<void> {
  const [storage = ''] = volid.split(':');
  const pve = await entitledWriter(ctx, toDeleteFrom(storage));
  await pve.runTask(
    'DELETE',
    apiPath`/nodes/${node}/storage/${storage}/content/${volid}`,
    {},
    { what: `deleting ${volid}` },
  );
}
