import { proxmoxLockStore, proxmoxReader, proxmoxWriter } from '../../lib/clients/proxmox/index.ts';
import { defineTask } from '../../lib/sdk/index.ts';
import { ejection } from './shared/in-use.ts';
import { applyVm, undoVm } from './vm/apply/apply.ts';
import { removalChange, removeVm } from './vm/apply/remove.ts';
import { findAddress } from './vm/observe/address.ts';
import { listOurs } from './vm/observe/find.ts';
import { idOf, type Observed, observeVm } from './vm/observe/observe.ts';
import { resultOf } from './vm/observe/result.ts';
import { giveUp, givingUp } from './vm/observe/stranded.ts';
import { type VmParams, vmParams } from './vm/params/vm.ts';
import { planVm } from './vm/plan/plan.ts';

export default defineTask<VmParams, Observed>({
  name: 'ensure-vm',
  summary: 'A Proxmox VM with these settings, disks and NICs, changed in place and never replaced.',
  description:
    'Only the fields that are named are compared, and null removes one. A change that a running VM cannot take is ' +
    'held, and not written, until "--allow restart". A VM that ichor did not make is left alone until ' +
    '"--allow adopt". With `agent` on and no static address, the task waits until the guest has an address.',
  example: `- ensure-vm:
    name: talos-01
    vmid: 100
    memory: 6G
    cores: 2
    cpu: x86-64-v2-AES
    scsihw: virtio-scsi-pci
    agent: true
    disks:
      scsi0: { storage: local-lvm, size: 32G, discard: true }
      ide2: { iso: "local:iso/talos.iso" }
    networks:
      net0: { bridge: vmbr0, tag: 20 }
  register: vm`,
  returns: {
    name: "The VM's name.",
    exists: 'Whether it is there now. Known in a dry run too.',
    vmid: 'Its id.',
    node: 'The node that it is on.',
    status: '`running`, `stopped` or `absent`.',
    parked: 'Whether it is to be stopped, by `state` or for maintenance.',
    uuid: 'Its SMBIOS UUID, which is new each time that it is made.',
    macs: 'The MAC address of each NIC, by slot.',
    address: 'Its IP address, from the guest agent or from cloud-init. Null if there is none.',
  },
  params: vmParams,
  defaultsFrom: { name: 'inventory_hostname', node: 'proxmox_node' },
  secretParams: ['cloud_init.password'],
  machine: ({ name }) => name,
  isParked: ({ state }) => state === 'stopped',
  isLost: ({ placement }) => Boolean(placement?.replaces),
  lockStore: proxmoxLockStore,
  id: idOf,
  observe: observeVm,

  plan: (_params, observed) => planVm(observed),
  // The other changes were checked for the node that it goes to.
  hangsOn: (_change, other) => other.field === 'node',
  plannedAs: ({ name }, { edits = [], move }) => [
    ...edits.flatMap(({ field, from }) => (field.endsWith('.iso') ? ejection(name, String(from)) : [])),
    ...(move ? [`move of ${name}`] : []),
  ],
  apply: async (_params, work, ctx) => applyVm(await proxmoxWriter(ctx), work),
  undo: async (_params, work, ctx) => undoVm(await proxmoxWriter(ctx), work),

  async ready(params, actual, ctx) {
    if (!actual.found) return undefined;
    return { ...actual, address: await findAddress(await proxmoxReader(ctx), params, actual.found.vm, true) };
  },

  result: resultOf,

  planRemoval(params, { found, unusedSizes, stranded }) {
    if (stranded) return [givingUp(idOf(params), params.name, stranded)];
    return found ? [{ ...removalChange(idOf(params), found, unusedSizes), machine: params.name }] : [];
  },

  async remove({ name }, { actual: { found, stranded } }, ctx) {
    if (stranded) await giveUp(await proxmoxWriter(ctx), name, stranded);
    if (found) await removeVm(await proxmoxWriter(ctx), found);
  },

  async list(ctx) {
    const ours = await listOurs(await proxmoxReader(ctx), await ctx.cluster(), 'vm');
    // With no power to change, a dry run knows the address of each.
    return ours.map((vm) => ({ ...vm, state: 'present' }));
  },
});
