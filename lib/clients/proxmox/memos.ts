// A line of text that any node can read about a VM, also while the VM's own node is off: a firewall alias's comment.
// It goes with the VM, and needs only VM.Audit and VM.Config.Network.

import * as z from 'zod';
import type { ProxmoxReader, ProxmoxWriter } from './client.ts';
import { apiPath, looseText } from './wire.ts';

/** An alias must have an address. No rule uses it. */
export const MEMO_CIDR = '192.0.2.1';

export const aliasList = z.array(z.object({ name: z.string(), comment: looseText.default(''), digest: z.string() }));

/** The node that is asked answers for a guest's firewall itself, whichever is named. */
export function firewallPath(vmid: number, rest: string): string {
  return apiPath`/nodes/localhost/qemu/${vmid}/firewall` + rest;
}

export async function readMemos(pve: ProxmoxReader, vmid: number): Promise<Map<string, string>> {
  const aliases = await pve.get(firewallPath(vmid, '/aliases'), aliasList);
  return new Map(aliases.map(({ name, comment }) => [name, comment]));
}

/** Without a text it is removed. */
export async function writeMemo(pve: ProxmoxWriter, vmid: number, name: string, comment?: string): Promise<void> {
  const path = firewallPath(vmid, '/aliases');
  if (comment === undefined) await pve.write('DELETE', `${path}/${name}`);
  else if ((await readMemos(pve, vmid)).has(name))
    await pve.write('PUT', `${path}/${name}`, { cidr: MEMO_CIDR, comment });
  else await pve.write('POST', path, { name, cidr: MEMO_CIDR, comment });
}
