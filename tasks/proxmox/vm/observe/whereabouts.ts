// Where a VM is against where it should be.

import type { ProxmoxReader } from '../../../../lib/clients/proxmox/index.ts';
import { chooseNode, listStorages, listVolumes, requireEntitled } from '../../../../lib/clients/proxmox/index.ts';
import type { Change } from '../../../../lib/sdk/index.ts';
import { IchorError } from '../../../../lib/sdk/index.ts';
import { absentNodes } from '../../shared/absent-nodes.ts';
import type { Vm } from '../model.ts';
import { parseDrive, storageOf } from '../model.ts';
import type { VmParams } from '../params/vm.ts';
import type { VmRecord } from '../record.ts';
import { readRecord } from '../record.ts';
import { passageOf, toMigrate } from './migratable.ts';

export interface Move {
  to: string;
  /** Why it must be down for it. */
  cold?: string;
}

/** Throws if the VM is to move and cannot. */
export async function checkedMove(
  pve: ProxmoxReader,
  { name, node, migrate, state }: VmParams,
  vm: Vm,
): Promise<Move | undefined> {
  const { ctx } = pve;
  const moves = Boolean(node) && node !== vm.node && migrate;
  if (state !== 'stopped' && !moves && (await absentNodes(ctx)).get(vm.node) === 'maintenance' && !ctx.resultOnly) {
    ctx.warn(
      `${name} stays on ${vm.node}, which is in maintenance. It takes place-vm, as in the shipped playbooks, to move it.`,
    );
  }
  if (!node || node === vm.node || ctx.resultOnly) return undefined;
  if (!moves) return void ctx.warn(followed(name, vm.node, node));
  const { impossible, cold } = await passageOf(pve, vm, await chooseNode(pve, node));
  if (impossible) {
    throw new IchorError(`${name} cannot move from ${vm.node} to ${node}: ${impossible}`, {
      hint: `Mend that, or leave it on ${vm.node}.`,
    });
  }
  await requireEntitled(ctx, toMigrate(vm.vmid), `migrate ${name}`);
  return { to: node, cold: vm.running ? cold : undefined };
}

export function followed(name: string, actual: string, declared: string): string {
  return `${name} is on ${actual}, not ${declared}, and is left there. To have it moved, set vm_migrate, or migrate on ensure-vm.`;
}

export async function hasIso(pve: ProxmoxReader, node: string, volume: string): Promise<boolean> {
  const storage = (await listStorages(pve, node)).find(({ name, active }) => name === storageOf(volume) && active);
  if (!storage?.content.includes('iso')) return false;
  return (await listVolumes(pve, node, storage.name, 'iso')).some(({ volid }) => volid === volume);
}

/** ISOs are fetched where a VM should be. One that is elsewhere, or parked, keeps its drive as it is if its node lacks them. */
export async function withIsosAtHand(pve: ProxmoxReader, params: VmParams, vm: Vm): Promise<VmParams> {
  const isParked = params.placement?.parked === true;
  if (!isParked && (!params.node || params.node === vm.node)) return params;
  const lacking: string[] = [];
  for (const [slot, disk] of Object.entries(params.disks)) {
    const iso = disk?.iso;
    const isNew = typeof iso === 'string' && iso !== 'none' && parseDrive(vm.config[slot] ?? '').file !== iso;
    if (!isNew || !(slot in vm.config) || (await hasIso(pve, vm.node, iso))) continue;
    lacking.push(`${slot}.iso`);
    if (!isParked) pve.ctx.warn(`${slot} of ${params.name} is left as it is, since ${vm.node} does not have ${iso}.`);
  }
  return { ...params, ignore_changes: [...params.ignore_changes, ...lacking] };
}

export function moveChange(resource: string, machine: string, vm: Vm, { to, cold }: Move): Change {
  const change = { action: 'update', resource, field: 'node', from: vm.node, to } as const;
  if (cold) return { ...change, risk: 'restart', machine, note: `it is down meanwhile, since ${cold}` };
  return vm.running
    ? { ...change, risk: 'safe', machine, live: true, note: 'it keeps running' }
    : { ...change, risk: 'safe' };
}

/** What the VM's record should hold, if that is not what it holds. */
export async function dueRecord(
  pve: ProxmoxReader,
  { name, placement }: VmParams,
  vm: Vm,
): Promise<{ from: VmRecord; to: VmRecord } | undefined> {
  if (!placement?.record || pve.ctx.resultOnly) return undefined;
  const [from, to] = [await readRecord(pve, vm.vmid), { name, ...placement.record }];
  return (['name', 'home', 'ip'] as const).some((key) => from[key] !== to[key]) ? { from, to } : undefined;
}

export function recordChange(resource: string, { from, to }: { from: VmRecord; to: VmRecord }): Change {
  const change = { action: 'update', resource, risk: 'safe' } as const;
  if (from.home !== to.home) return { ...change, field: 'returns to', from: from.home ?? null, to: to.home ?? null };
  return { ...change, field: 'record', note: 'its name and address, for when its node is off' };
}
