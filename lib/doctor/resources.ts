import { checkImage, talosImage } from '../clients/factory/index.ts';
import {
  checkDestination,
  chooseNode,
  type Need,
  type ProxmoxReader,
  requireBridge,
  requirePrivileges,
  requireStorage,
  type Storage,
  version,
} from '../clients/proxmox/index.ts';
import { isMapping, type Vars } from '../common/values.ts';
import type { TaskUse } from '../engine/index.ts';
import type { Findings } from './findings.ts';

const CONFIG_KINDS = ['CDROM', 'CPU', 'Disk', 'HWType', 'Memory', 'Network', 'Options'];
const TO_MANAGE_VMS = ['VM.Allocate', 'VM.Audit', 'VM.PowerMgmt', ...CONFIG_KINDS.map((kind) => `VM.Config.${kind}`)];

const textOf = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

/** The values of one field across a mapping of devices. */
function ofEach(devices: unknown, field: string): string[] {
  const all = isMapping(devices) ? Object.values(devices) : [];
  return all.flatMap((device) => (isMapping(device) && textOf(device[field])) || []);
}

function describeStorage({ name, available }: Storage, node: string, content: string): string {
  const free = available === undefined ? '' : `, with ${Math.floor(available / 2 ** 30)} GiB free`;
  return `${name} on ${node} takes ${content}${free}`;
}

async function checkVmPrivileges(pve: ProxmoxReader, args: Vars): Promise<string> {
  const agent = (await version(pve)).major < 9 ? 'VM.Monitor' : ['VM.GuestAgent.Audit', 'VM.GuestAgent.Unrestricted'];
  const needs: Need[] = [...TO_MANAGE_VMS];
  if (args.agent) needs.push(agent);
  if (args.cloud_init) needs.push('VM.Config.Cloudinit');
  if (args.clone) needs.push('VM.Clone');
  await requirePrivileges(pve, '/vms', needs, 'manage the VMs');
  return `${pve.identity} can manage the VMs`;
}

async function checkVm(findings: Findings, pve: ProxmoxReader, node: string, args: Vars): Promise<void> {
  await findings.check('privileges', () => checkVmPrivileges(pve, args));
  for (const name of new Set([...ofEach(args.disks, 'storage'), ...ofEach({ args }, 'storage')])) {
    await findings.check('storage', async () => {
      const storage = await requireStorage(pve, node, name, 'images');
      await requirePrivileges(pve, `/storage/${name}`, ['Datastore.AllocateSpace'], 'make disks there');
      return describeStorage(storage, node, 'disks');
    });
  }
  for (const name of ofEach(args.networks, 'bridge')) {
    await findings.check('bridge', async () => {
      await requireBridge(pve, node, name);
      return `${name} is on ${node}`;
    });
  }
}

/** Gives a node that is up for the host's checks, if one was decided. */
export async function checkPlacement(findings: Findings, { observe }: TaskUse): Promise<string | undefined> {
  const result = await findings.attempt('placement', observe);
  const { quorum_risk: risk, files_node: node } = isMapping(result) ? result : {};
  const hint =
    'Three or more members, each on a node of its own, survive the loss of one. See proxmox_nodes and vm_migrate.';
  if (typeof risk === 'string') findings.add('warning', 'placement', risk, hint);
  return textOf(node);
}

/** Checks the node, storages, bridges and privileges that one task names. */
export async function checkResources(
  findings: Findings,
  pve: ProxmoxReader,
  { task, args, ctx }: TaskUse,
  placed: string | undefined,
): Promise<void> {
  if (task === 'ensure-pool') {
    await findings.attempt('privileges', () =>
      requirePrivileges(pve, `/pool/${textOf(args.name)}`, ['Pool.Allocate', 'Pool.Audit'], 'manage the pool'),
    );
    return;
  }
  const chosen = placed ?? textOf(args.node) ?? textOf(await ctx.vars.get('proxmox_node'));
  const node = await findings.attempt('node', () => chooseNode(pve, chosen));
  if (node === undefined) return;
  findings.add('ok', 'node', `${node} is online`);
  if (task === 'ensure-iso') {
    const destination = { node, storage: textOf(args.storage) ?? 'local', content: 'iso' } as const;
    await findings.check('storage', async () =>
      describeStorage(await checkDestination(pve, destination), node, 'ISOs'),
    );
  } else await checkVm(findings, pve, node, args);

  const image = talosImage.safeParse(args.talos).data;
  if (image && (await findings.attempt('factory', () => checkImage(ctx, image)))) {
    findings.add('ok', 'factory', `has Talos ${image.version} and its extensions`);
  }
}
