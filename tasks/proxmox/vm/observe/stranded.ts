import type { ProxmoxReader, ProxmoxWriter } from '../../../../lib/clients/proxmox/index.ts';
import { entitledWriter } from '../../../../lib/clients/proxmox/index.ts';
import type { Change } from '../../../../lib/sdk/index.ts';
import { haResourcePath, TO_CHANGE_HA } from '../../ha/config.ts';
import type { Absence } from '../../shared/absent-nodes.ts';
import { absentNodes } from '../../shared/absent-nodes.ts';
import type { Owner, Vm } from '../model.ts';
import { isMark } from '../ownership.ts';
import type { VmParams } from '../params/vm.ts';
import { readRecord, writeRecord } from '../record.ts';
import type { Listed } from './list.ts';
import { listAllVms, listVms } from './list.ts';

/** A VM of ours on a node that is off, and that the inventory says is off. Nothing can be read of it or done to it. */
export interface Stranded extends Pick<Vm, 'vmid' | 'node'> {
  absence: Absence;
  isUnderHa: boolean;
}

/** Whether a VM that cannot be read is the one of this name, and if there is one, of this id. */
export function isNamedBy({ name, vmid }: { name: string; vmid?: number | null }, vm: Listed): boolean {
  return vm.name === name || (vm.vmid === vmid && vm.name === undefined);
}

export async function findStranded(pve: ProxmoxReader, params: VmParams, owner: Owner): Promise<Stranded | undefined> {
  const absent = await absentNodes(pve.ctx);
  if (absent.size === 0) return undefined;
  const sought = { name: params.name, vmid: params.placement?.replaces ?? params.vmid };
  const vm = (await listVms(pve)).find((one) => one.offline && one.tags.includes(owner.mark) && isNamedBy(sought, one));
  const absence = vm && absent.get(vm.node);
  // One in maintenance is only as it should be if it should be stopped.
  if (!vm || !absence || (absence === 'maintenance' && (pve.ctx.removing || params.state !== 'stopped')))
    return undefined;
  return { vmid: vm.vmid, node: vm.node, absence, isUnderHa: vm.hastate !== undefined };
}

function beforeSwitchingOn(node: string, vmids: readonly number[]): string {
  const configs = vmids.map((vmid) => `/etc/pve/nodes/${node}/qemu-server/${vmid}.conf`);
  return (
    `Do not switch ${node} on as it is: its VMs would start, with the names and addresses of their successors. As root on ` +
    `another node, run "rm ${configs.join(' ')}" and "pvecm delnode ${node}". Reinstall ${node} before it joins again.`
  );
}

export function givingUp(resource: string, machine: string, { vmid, node }: Stranded): Change {
  const note = `id ${vmid} is given up with ${node}, and so is the data on its disks`;
  return { action: 'delete', resource, risk: 'destroy', machine, lost: true, note };
}

/** No call can delete it, so it is marked, and from then on passed over. */
export async function giveUp(pve: ProxmoxWriter, name: string, { vmid, node, isUnderHa }: Stranded): Promise<void> {
  // HA would start it elsewhere as soon as it could.
  if (isUnderHa) await (await entitledWriter(pve.ctx, TO_CHANGE_HA)).write('DELETE', haResourcePath(vmid));
  await writeRecord(pve, vmid, { ...(await readRecord(pve, vmid)), name, lost: 'yes' });
  const left = (await listAllVms(pve)).filter((vm) => vm.node === node && vm.tags.some(isMark));
  pve.ctx.closingNote(
    beforeSwitchingOn(
      node,
      left.map((vm) => vm.vmid),
    ),
  );
}
