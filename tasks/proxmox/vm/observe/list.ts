import type { Guest, ProxmoxReader } from '../../../../lib/clients/proxmox/index.ts';
import { listGuests, listNodes } from '../../../../lib/clients/proxmox/index.ts';
import { absentNodes } from '../../shared/absent-nodes.ts';
import { isMark } from '../ownership.ts';
import type { VmRecord } from '../record.ts';
import { readRecord } from '../record.ts';
import { listLive } from './read.ts';

export type Listed = Guest & {
  offline: boolean;
  /** Only read for one that bears a mark and whose node is offline. */
  record?: VmRecord;
};

/** A node that was taken out of its cluster leaves its guests behind, and is in no list of nodes. */
export async function onlineNodes(pve: ProxmoxReader): Promise<Set<string>> {
  return new Set((await listNodes(pve)).filter(({ online }) => online).map(({ name }) => name));
}

/** A few minutes after its node went off, the cluster has forgotten even its name. */
async function withRecord(pve: ProxmoxReader, vm: Guest): Promise<Listed> {
  const record = vm.tags.some(isMark) ? await readRecord(pve, vm.vmid) : undefined;
  return { ...vm, name: vm.name ?? record?.name, offline: true, record };
}

/** Every VM that the identity may see, with what its node says of it now, unless that node is offline. */
export function listAllVms(pve: ProxmoxReader): Promise<Listed[]> {
  return pve.ctx.cached(`proxmox vms ${pve.server} ${pve.identity}`, async () => {
    const [guests, online] = await Promise.all([listGuests(pve), onlineNodes(pve)]);
    const vms = guests.filter(({ type }) => type === 'qemu');
    const nodes = [...new Set(vms.map(({ node }) => node))].filter((node) => online.has(node));
    const live = new Map(await Promise.all(nodes.map(async (node) => [node, await listLive(pve, node)] as const)));
    return Promise.all(
      vms.map((vm) => {
        const now = live.get(vm.node)?.get(vm.vmid);
        return online.has(vm.node)
          ? { ...vm, ...now, lock: now ? now.lock : vm.lock, offline: false }
          : withRecord(pve, vm);
      }),
    );
  });
}

/** Less what is left on a lost node and counts for nothing: a VM that was given up, and a template. */
export async function listVms(pve: ProxmoxReader): Promise<Listed[]> {
  const all = await listAllVms(pve);
  if (!all.some(({ offline }) => offline)) return all;
  const absent = await absentNodes(pve.ctx);
  return all.filter(
    ({ offline, record, template, node }) => !offline || !(record?.lost || (template && absent.get(node) === 'lost')),
  );
}

/** Whether only what is left on a lost node holds this id. */
export async function isHeldByLeftover(pve: ProxmoxReader, vmid: number): Promise<boolean> {
  const guest = (await listGuests(pve)).find((one) => one.vmid === vmid);
  if (guest?.type !== 'qemu' || (await onlineNodes(pve)).has(guest.node)) return false;
  return !(await listVms(pve)).some((vm) => vm.vmid === vmid);
}
