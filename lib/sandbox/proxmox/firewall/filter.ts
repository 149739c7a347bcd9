// What a VM's firewall makes of the TCP connections that come in. Nothing else is filtered.

import type { PacketRule } from '../../types.ts';
import type { Properties } from '../api/fields.ts';
import type { Vm, World } from '../world.ts';
import { aliasNamed, danglingIn, ipsetNamed } from './addresses.ts';
import { DATACENTER } from './scopes.ts';

/** A few of Proxmox's macros and of the names in /etc/services, each with its TCP port if it has one. */
export const MACROS: Record<string, string | undefined> = {
  SSH: '22',
  HTTP: '80',
  HTTPS: '443',
  DNS: '53',
  Ping: undefined,
};
export const SERVICES: Record<string, number> = { ssh: 22, http: 80, https: 443, domain: 53 };

function sourcesOf(world: World, id: string, source: string): Pick<PacketRule, 'sources' | 'except'> {
  const resolved = (address = ''): string => aliasNamed(world, id, address)?.cidr ?? address;
  if (!source.startsWith('+')) return { sources: source.split(',').map(resolved) };
  const entries = ipsetNamed(world, id, source)?.entries ?? [];
  const having = (nomatch: string): string[] =>
    entries.filter((entry) => (entry.nomatch ?? '0') === nomatch).map(({ cidr }) => resolved(cidr));
  return { sources: having('0'), except: having('1') };
}

function compiled(world: World, id: string, nic: string, rule: Properties): PacketRule[] {
  const { type, action, iface = nic, macro, proto = 'tcp', source } = rule;
  if (rule.enable !== '1' || iface !== nic || danglingIn(world, id, source)) return [];
  if (type === 'group') {
    const group = world.firewallOf(DATACENTER).groups.find(({ name }) => name === action);
    return group?.entries.flatMap((inner) => compiled(world, DATACENTER, nic, inner)) ?? [];
  }
  if (type !== 'in' || !['tcp', '6'].includes(proto) || (macro && !MACROS[macro])) return [];
  const ports = (rule.dport ?? MACROS[macro ?? ''])
    ?.split(',')
    .map((range) => range.split(':').map((end) => SERVICES[end] ?? Number(end)));
  return [{ accepts: action === 'ACCEPT', ports, ...(source && sourcesOf(world, id, source)) }];
}

/** It takes three switches: the datacenter's, the VM's and the NIC's. */
export function filterOf(world: World, { vmid }: Vm, key: string, nic: Properties): PacketRule[] | undefined {
  const { options, rules } = world.firewallOf(vmid);
  if ([world.firewallOf(DATACENTER).options.enable, options.enable, nic.firewall].some((on) => on !== '1'))
    return undefined;
  return [...rules.flatMap((rule) => compiled(world, vmid, key, rule)), { accepts: options.policy_in === 'ACCEPT' }];
}
