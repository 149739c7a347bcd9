import * as z from 'zod';
import {
  apiPath,
  looseFlag,
  looseNumber,
  looseText,
  ProxmoxError,
  type ProxmoxReader,
  ProxmoxTaskError,
} from '../../../../lib/clients/proxmox/index.ts';
import { IchorError, NotYet } from '../../../../lib/sdk/index.ts';
import type { Vm } from '../model.ts';

type Place = Pick<Vm, 'node' | 'vmid'>;

/** How long a copy, a move or a backup may take. */
export const LONG_WORK_MS = 2 * 3_600_000;

export function vmPath({ node, vmid }: Place, rest = ''): string {
  return apiPath`/nodes/${node}/qemu/${vmid}` + rest;
}

/** Whether Proxmox refused a call, or failed a task, for this reason. */
export function failedWith(error: unknown, reason: RegExp): boolean {
  if (error instanceof ProxmoxTaskError) return reason.test(error.reason);
  return error instanceof ProxmoxError && reason.test([error.reason, ...Object.values(error.errors)].join('\n'));
}

const pendingRows = z.array(
  z.object({
    key: z.string(),
    value: looseText.nullish(),
    pending: looseText.nullish(),
    delete: looseNumber.default(0),
  }),
);

/** Reads `pending`, since the plain `config` shows what is owed as though it were in force. */
export async function readConfig(pve: ProxmoxReader, place: Place): Promise<Pick<Vm, 'config' | 'pending' | 'digest'>> {
  const rows = await pve.get(vmPath(place, '/pending'), pendingRows).catch((error: unknown) => {
    if (!failedWith(error, /^Configuration file .* does not exist/)) throw error;
    throw new NotYet(`VM ${place.vmid} has just left node ${place.node}`, { hint: 'Run again.' });
  });
  const values: Record<string, string> = {};
  const pending: Record<string, string | null> = {};
  for (const row of rows) {
    if (row.value?.trim()) values[row.key] = row.value;
    if (row.delete > 0) pending[row.key] = null;
    else if (typeof row.pending === 'string') pending[row.key] = row.pending;
  }
  const { digest = '', ...config } = values;
  return { config, pending, digest };
}

const liveVm = z.object({
  vmid: looseNumber,
  name: looseText.optional(),
  status: z.string(),
  template: looseFlag.default(false),
  maxmem: looseNumber.default(0),
  lock: z.string().optional(),
});
const liveList = z.array(liveVm).transform((vms) => new Map(vms.map((vm) => [vm.vmid, vm])));

/** A node's VMs as they are now. The cluster's own list lags by up to ten seconds. */
export function listLive(pve: ProxmoxReader, node: string): Promise<z.output<typeof liveList>> {
  return pve.get(apiPath`/nodes/${node}/qemu`, liveList);
}

const currentStatus = z.object({ status: z.string() });

export async function isRunning(pve: ProxmoxReader, place: Place): Promise<boolean> {
  return (await pve.get(vmPath(place, '/status/current'), currentStatus)).status === 'running';
}

const taskList = z.array(z.object({ type: z.string() }));

/** Whether a VM is being made or destroyed on the node, by anyone whose tasks we may see. */
export async function isBuilding(pve: ProxmoxReader, node: string): Promise<boolean> {
  const tasks = await pve.get(apiPath`/nodes/${node}/tasks`, taskList, { source: 'active' });
  return tasks.some(({ type }) => /^qm(create|clone|destroy)$/.test(type));
}

export async function isMigrating(pve: ProxmoxReader, { node, vmid }: Place): Promise<boolean> {
  const tasks = await pve.get(apiPath`/nodes/${node}/tasks`, taskList, { source: 'active', vmid });
  return tasks.some(({ type }) => type === 'qmigrate');
}

/** The locks of a VM whose configuration is not whole. */
export const BUILD_LOCKS = ['create', 'clone', 'destroyed'];

function unlockHint({ node, vmid }: Place): string {
  return `If no task is working on it, run "qm unlock ${vmid}" on ${node}.`;
}

/** The VM with its configuration read again, once no backup, snapshot or the like holds it. */
export async function reread(pve: ProxmoxReader, vm: Vm): Promise<Vm> {
  const attempt = async (): Promise<Vm> => {
    const read = await readConfig(pve, vm).catch((error: unknown) => {
      throw error instanceof NotYet ? new IchorError(error.message, { hint: error.hint }) : error;
    });
    const { lock } = read.config;
    // Starting a hibernated VM is what lifts that lock.
    if (lock === undefined || lock === 'suspended') return { ...vm, ...read };
    throw new NotYet(`it is locked (${lock})`);
  };
  return pve.ctx.waitFor(`VM ${vm.vmid}`, attempt, { timeoutMs: 120_000, hint: unlockHint(vm) });
}

const snapshotList = z.array(z.object({ name: looseText, description: looseText.default('') }));

export async function listSnapshots(pve: ProxmoxReader, place: Place): Promise<z.output<typeof snapshotList>> {
  return (await pve.get(vmPath(place, '/snapshot'), snapshotList)).filter(({ name }) => name !== 'current');
}
