// Where each machine of the play is now.
import type { ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { choices, listGuests, listNodes } from '../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';
import type { Absence } from '../shared/absent-nodes.ts';
import { absentNodes } from '../shared/absent-nodes.ts';
import type { Vm } from '../vm/model.ts';
import { readVm, settled } from '../vm/observe/find.ts';
import type { Listed } from '../vm/observe/list.ts';
import { listAllVms, listVms, onlineNodes } from '../vm/observe/list.ts';
import { isNamedBy } from '../vm/observe/stranded.ts';
import { isMark, otherMark } from '../vm/ownership.ts';
import type { VmRecord } from '../vm/record.ts';
import { readRecord } from '../vm/record.ts';
import type { PlaceParams } from './params.ts';
import { pinOf } from './params.ts';

export interface Machine {
  params: PlaceParams;
  /** Unset if it is yet to be made, or to be made anew. */
  listed?: Listed;
  record: VmRecord;
  /** The VM on a lost node whose place it takes. */
  replaces?: number;
}

export interface Survey {
  pve: ProxmoxReader;
  machines: Machine[];
  online: Set<string>;
  absent: Map<string, Absence>;
  /** Whether the inventory leaves anything to be decided. Otherwise only a VM that is away is looked after. */
  decides: boolean;
}

async function refuseWrongNames(
  { pve, online, absent }: Omit<Survey, 'machines' | 'decides'>,
  all: readonly PlaceParams[],
): Promise<void> {
  const { ctx } = pve;
  const known = (await listNodes(pve)).map(({ name }) => name);
  const named = [
    ...all.flatMap(({ nodes }) => nodes.map((node) => [node, 'proxmox_nodes'] as const)),
    ...[...absent].map(([node, absence]) => [node, `proxmox_${absence}`] as const),
  ];
  for (const [node, variable] of named) {
    const position = ctx.vars.positionOf(variable);
    if (absent.get(node) === 'lost' && online.has(node)) {
      throw new IchorError(`${node} is in proxmox_lost, but it is online`, {
        hint: 'Take it off that list. To empty a node that is well, list it in proxmox_maintenance.',
        position: ctx.vars.positionOf('proxmox_lost'),
      });
    }
    if (known.includes(node)) continue;
    if (absent.get(node) !== 'lost')
      throw new IchorError(`Proxmox has no node ${node}`, { hint: choices(node, known), position });
    const left = (await listAllVms(pve)).some((vm) => vm.node === node);
    if (!left) ctx.warn(`Proxmox knows nothing of ${node}, so it can leave proxmox_lost. ${choices(node, known)}`);
  }
}

/** A node that was given up has been switched on again, and its VMs are twins of those that took their place. */
async function refuseReturned(pve: ProxmoxReader, marked: readonly Listed[]): Promise<void> {
  for (const vm of marked.filter(
    (one) => !one.offline && marked.some((other) => other !== one && other.name === one.name),
  )) {
    if (!(await readRecord(pve, vm.vmid)).lost) continue;
    throw new IchorError(`VM ${vm.vmid} (${vm.name}) was given up with ${vm.node}, and is back beside its successor`, {
      hint: `Stop it at once, with "qm stop ${vm.vmid}" on ${vm.node}. Save what you need of its disks, and run "qm destroy ${vm.vmid}".`,
    });
  }
}

async function recordOf(
  { pve, decides }: Pick<Survey, 'pve' | 'decides'>,
  params: PlaceParams,
  vm: Listed,
): Promise<VmRecord> {
  const mayBeAway = decides || pinOf(params) !== vm.node;
  return vm.record ?? (mayBeAway && vm.tags.some(isMark) ? readRecord(pve, vm.vmid) : {});
}

export async function survey(pve: ProxmoxReader, all: readonly PlaceParams[]): Promise<Survey> {
  const [owner, online, absent] = await Promise.all([pve.ctx.cluster(), onlineNodes(pve), absentNodes(pve.ctx)]);
  await refuseWrongNames({ pve, online, absent }, all);
  const decides =
    absent.size > 0 || all.some(({ nodes, migrate, ip_range }) => nodes.length > 0 || migrate || ip_range);
  const vms = (await listVms(pve)).filter(({ template, tags }) => !template && !otherMark(tags, owner));
  const marked = vms.filter(({ tags }) => tags.includes(owner.mark));
  await refuseReturned(pve, marked);
  const leftovers = (await listAllVms(pve)).filter(
    ({ offline, record, tags }) => offline && record?.lost && tags.includes(owner.mark),
  );

  const found = all.map((params) => {
    const isIt = (vm: Listed): boolean =>
      params.vm !== null && isNamedBy({ name: params.name, vmid: params.vm.vmid }, vm);
    return marked.find(isIt) ?? vms.find(isIt);
  });
  // A VM from before records has no name once its node has been off for a while. It is one of those that are missing.
  const nameless = marked.filter(
    (vm) => vm.name === undefined && absent.get(vm.node) === 'lost' && !found.includes(vm),
  );
  const machines = all.map(async (params, index): Promise<Machine> => {
    const former = leftovers.find(({ name }) => name === params.name);
    const listed = found[index] ?? (params.vm && !params.vm.vmid && !former ? nameless.shift() : undefined);
    if (!listed) return { params, record: { ip: former?.record?.ip } };
    const record = await recordOf({ pve, decides }, params, listed);
    return absent.get(listed.node) === 'lost' ? { params, record, replaces: listed.vmid } : { params, record, listed };
  });
  return { pve, machines: await Promise.all(machines), online, absent, decides };
}

/** Waits while it is being made or moved. */
export function readMachine(pve: ProxmoxReader, { vmid, name = '' }: Listed): Promise<Vm> {
  return settled(pve, name, async () => {
    const guest = (await listGuests(pve)).find((one) => one.vmid === vmid);
    if (!guest) throw new IchorError(`VM ${vmid} has just gone`, { hint: 'Run again.' });
    return readVm(pve, guest, name);
  });
}
