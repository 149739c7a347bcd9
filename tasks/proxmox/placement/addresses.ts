// Gives out the addresses of a range. Each VM's configuration is the only list of what is taken.

import type { ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';
import { firstFree, isWithin } from '../../shared/address-range.ts';
import { withoutPrefix } from '../../shared/inventory.ts';
import type { Config } from '../vm/model.ts';
import { slotsOf } from '../vm/model.ts';
import { listHolders } from '../vm/observe/address-holders.ts';
import { listAllVms } from '../vm/observe/list.ts';
import { parseProperties } from '../vm/properties.ts';
import type { Machine, Survey } from './survey.ts';
import { readMachine } from './survey.ts';

const addressIn = ({ ipconfig0 = '' }: Config): string | undefined => /\bip=([\d.]+)/.exec(ipconfig0)?.[1];

async function presentAddress(pve: ProxmoxReader, { listed, record }: Machine): Promise<string | undefined> {
  if (!listed || listed.offline) return record.ip;
  // A clone that is not finished has none yet.
  return addressIn((await readMachine(pve, listed)).config) ?? record.ip;
}

async function takenByVms(pve: ProxmoxReader): Promise<string[]> {
  const configured = (await listHolders(pve)).flatMap(({ config }) =>
    slotsOf(config, /^ipconfig\d/).flatMap((key) => parseProperties(config[key] ?? '').ip ?? []),
  );
  return [...configured, ...(await listAllVms(pve)).flatMap(({ record }) => record?.ip ?? [])];
}

/** For each machine that takes its address from a range: that address, or why it has none. */
export async function assignAddresses({ pve, machines }: Survey): Promise<Map<Machine, string | IchorError>> {
  const given = new Map<Machine, string | IchorError>();
  const due = machines.flatMap((machine) => {
    const { vm, ip, ip_range: range } = machine.params;
    return vm && !ip && range ? { machine, range } : [];
  });
  const present = await Promise.all(due.map(({ machine }) => presentAddress(pve, machine)));
  for (const [index, { machine, range }] of due.entries()) {
    const address = present[index];
    if (isWithin(range, address)) given.set(machine, address);
  }
  if (given.size === due.length) return given;

  const declared = machines.flatMap(({ params }) => [params.ip, ...params.reserved]);
  const taken = new Set([...declared, ...present, ...(await takenByVms(pve))].map((one) => withoutPrefix(one ?? '')));
  for (const { machine, range } of due.filter((one) => !given.has(one.machine))) {
    const address = firstFree(range, taken);
    const full = new IchorError(`ip_range ${range.text} has no free address for ${machine.params.name}`, {
      hint: 'Widen it, or remove the VMs that have left the inventory: each keeps its address until then.',
      position: pve.ctx.vars.positionOf('ip_range'),
    });
    given.set(machine, address ?? full);
    if (address) taken.add(address);
  }
  return given;
}
