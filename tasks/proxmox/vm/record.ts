// What must be known of a VM while its node is off, and its configuration cannot be read.

import type { ProxmoxReader, ProxmoxWriter } from '../../../lib/clients/proxmox/index.ts';
import { readMemos, writeMemo } from '../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';

const MEMO = 'ichor-record';
const VERSION = 'ichor:1';

export interface VmRecord {
  name?: string;
  /** The node to which it returns after maintenance. */
  home?: string;
  /** The address that it was given from a range. */
  ip?: string;
  /** Its node is lost, and it has been given up. */
  lost?: 'yes';
}

/** Empty if it has none, or has one only because it is a clone. */
export async function readRecord(pve: ProxmoxReader, vmid: number): Promise<VmRecord> {
  const [version = VERSION, ...fields] = (await readMemos(pve, vmid)).get(MEMO)?.split(' ') ?? [];
  if (version !== VERSION) {
    throw new IchorError(`the firewall alias ${MEMO} of VM ${vmid} is not one that this ichor can read`, {
      hint: 'Use the newer ichor that wrote it, or delete the alias.',
    });
  }
  const { vmid: id, ...record }: Record<string, string> = Object.fromEntries(fields.map((field) => field.split('=')));
  return id === String(vmid) ? record : {};
}

export function writeRecord(pve: ProxmoxWriter, vmid: number, record: VmRecord): Promise<void> {
  const fields = Object.entries({ vmid, ...record }).flatMap((field) =>
    field[1] === undefined ? [] : field.join('='),
  );
  return writeMemo(pve, vmid, MEMO, [VERSION, ...fields].join(' '));
}
