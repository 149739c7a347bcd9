import * as z from 'zod';
import {
  apiPath,
  type Guest,
  listGuests,
  looseText,
  ProxmoxError,
  type ProxmoxReader,
  requirePrivileges,
} from '../../../lib/clients/proxmox/index.ts';

const settingList = z.array(z.object({ key: z.string(), value: looseText.optional(), pending: looseText.optional() }));

interface StayingGuest {
  label: string;
  /** Its settings, in force or pending. Unset if they cannot be read, as when its node is down. */
  values?: string[];
}

/** How `ctx.planned` knows an ISO that an earlier task takes out of a VM. */
export const ejection = (vm: string, volume: string): string => `${volume} out of ${vm}`;

async function inspect(pve: ProxmoxReader, guest: Guest): Promise<StayingGuest[]> {
  const { ctx } = pve;
  const { vmid, node, type, tags } = guest;
  if (type !== 'qemu') return [{ label: `container ${vmid}`, values: [] }];
  const label = `VM ${vmid}`;
  try {
    const settings = await pve.get(apiPath`/nodes/${node}/qemu/${vmid}/pending`, settingList);
    const name = settings.find(({ key }) => key === 'name')?.value;
    const isListed = ctx.leaving.has(`vm ${name}`) || ctx.leaving.has(`template ${name}`);
    // Names are not unique, so another cluster's VM may have that of one that is going.
    if (isListed && tags.includes((await ctx.cluster()).mark)) return [];
    const { planned } = ctx;
    const stays = (value: string): boolean =>
      !ctx.check || !planned.has(ejection(name ?? '', value.split(',')[0] ?? ''));
    return [{ label, values: settings.flatMap(({ value, pending }) => [value ?? '', pending ?? '']).filter(stays) }];
  } catch (error) {
    if (!(error instanceof ProxmoxError)) throw error;
    return /does not exist/.test(error.reason) ? [] : [{ label }];
  }
}

/** Those of the chosen guests that will still be there when this task's turn to remove comes. */
export async function stayingGuests(pve: ProxmoxReader, chosen: (guest: Guest) => boolean): Promise<StayingGuest[]> {
  await requirePrivileges(pve, '/vms', ['VM.Audit'], 'see what is still in use');
  const guests = (await listGuests(pve)).filter(chosen);
  return (await Promise.all(guests.map((guest) => inspect(pve, guest)))).flat();
}

/** The staying guests that have such a setting, or may have since theirs cannot be read. */
export async function guestsWith(
  pve: ProxmoxReader,
  matches: (parts: string[]) => boolean,
  chosen: (guest: Guest) => boolean = () => true,
): Promise<string[]> {
  const users = (await stayingGuests(pve, chosen)).filter(
    ({ values }) => values?.some((value) => matches(value.split(/[,=]/))) ?? true,
  );
  return users.map(({ label, values }) => (values ? label : `perhaps ${label}`));
}
