// What a node's networks and QEMU allow.
import * as z from 'zod';
import { IchorError } from '../../sdk/index.ts';
import type { ProxmoxReader } from './client.ts';
import { choices } from './cluster.ts';
import { ProxmoxError } from './errors.ts';
import { requirePrivileges } from './privileges.ts';
import { apiPath, looseFlag, looseNumber, looseText, wordList } from './wire.ts';

const DEFAULT_MTU = 1500;

const linkList = z.array(
  z
    .object({
      iface: looseText,
      type: z.string().optional(),
      active: looseFlag.default(false),
      bridge_vlan_aware: looseFlag.default(false),
      bridge_ports: wordList,
      cidr: looseText.optional(),
      mtu: looseNumber.optional(),
    })
    .transform(({ iface, type, active, bridge_vlan_aware, bridge_ports, cidr, mtu }) => ({
      name: iface,
      type,
      /** False for one that is staged and not applied. A vnet is listed only once it is. */
      active: active || type === 'vnet',
      vlanAware: bridge_vlan_aware,
      ports: bridge_ports.filter((port) => port !== 'none'),
      cidr,
      mtu,
    })),
);

export type Bridge = z.output<typeof linkList>[number];

/** The bridges that the identity may see or use. SDN vnets count as bridges. */
export function listBridges(pve: ProxmoxReader, node: string): Promise<Bridge[]> {
  return pve.get(apiPath`/nodes/${node}/network`, linkList, { type: 'any_bridge' });
}

/**
 * Proxmox itself notices a wrong bridge only when the VM starts. Gives the bridge's ACL path, except for a vnet, whose
 * zone is not listed.
 */
export async function requireBridge(pve: ProxmoxReader, node: string, name: string): Promise<string | undefined> {
  const bridges = await listBridges(pve, node);
  const path = `/sdn/zones/localnetwork/${name}`;
  const found = bridges.find((bridge) => bridge.name === name);
  if (found) return found.type === 'vnet' ? undefined : path;
  await requirePrivileges(pve, path, ['SDN.Use'], `use the bridge ${name}`);
  const names = bridges.map((bridge) => bridge.name);
  throw new IchorError(`node ${node} has no bridge ${name}`, { hint: choices(name, names) });
}

/** The most that the bridge's MTU can be, if that is known. Without one of its own, it follows its ports. */
export async function largestMtu(pve: ProxmoxReader, node: string, bridge: Bridge): Promise<number | undefined> {
  if (bridge.mtu !== undefined || bridge.type !== 'bridge') return bridge.mtu;
  const links = bridge.ports.length > 0 ? await pve.get(apiPath`/nodes/${node}/network`, linkList) : [];
  // A VLAN interface such as eno1.20 follows eno1.
  const below = links.filter(({ name }) => bridge.ports.some((port) => `${port}.`.startsWith(`${name}.`)));
  return Math.max(DEFAULT_MTU, ...below.map(({ mtu }) => mtu ?? 0));
}

/** For a read that only serves a check, and without which Proxmox has the last word. */
export async function ifAnswered<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof ProxmoxError && [403, 500, 501].includes(error.status)) return undefined;
    throw error;
  }
}

const nodeStatus = z.object({
  swap: z.object({ total: looseNumber }).optional(),
  cpuinfo: z.object({ model: looseText.optional() }).optional(),
});

/** In bytes. */
export async function swapOf(pve: ProxmoxReader, node: string): Promise<number> {
  return (await pve.get(apiPath`/nodes/${node}/status`, nodeStatus)).swap?.total ?? 0;
}

/** Unset if the node does not say. */
export async function cpuModelOf(pve: ProxmoxReader, node: string): Promise<string | undefined> {
  return (await ifAnswered(pve.get(apiPath`/nodes/${node}/status`, nodeStatus)))?.cpuinfo?.model;
}

const cpuList = z.array(z.object({ name: looseText }));
const machineList = z.array(z.object({ version: looseText }));

/** Empty if the node does not say. */
export async function cpuModels(pve: ProxmoxReader, node: string): Promise<string[]> {
  const models = await ifAnswered(pve.get(apiPath`/nodes/${node}/capabilities/qemu/cpu`, cpuList));
  return models?.map(({ name }) => name) ?? [];
}

/** Such as `10.0+pve1`. Empty if the node does not say. */
export async function machineVersions(pve: ProxmoxReader, node: string): Promise<string[]> {
  const machines = await ifAnswered(pve.get(apiPath`/nodes/${node}/capabilities/qemu/machines`, machineList));
  return machines?.map(({ version }) => version) ?? [];
}
