// What the source or the destination of a rule stands for.

import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { Field } from '../api/fields.ts';
import type { Alias, NamedList, World } from '../world.ts';
import { DATACENTER } from './scopes.ts';

const REFERENCE = /^(\+?)(?:(dc|guest)\/)?([A-Za-z][\w-]+)$/;

const isReference = (address: string): boolean => REFERENCE.test(address);

/** The firewalls in which a name is sought, the guest's own first. */
function placesOf(id: string, scope: string | undefined): string[] {
  return { dc: [DATACENTER], guest: [id] }[scope ?? ''] ?? [id, DATACENTER];
}

export function aliasNamed(world: World, id: string, reference: string): Alias | undefined {
  const [, , scope, name = ''] = REFERENCE.exec(reference) ?? [];
  const all = placesOf(id, scope).flatMap((place) => world.aliases.get(place) ?? []);
  return all.find((alias) => alias.name.toLowerCase() === name.toLowerCase());
}

export function ipsetNamed(world: World, id: string, reference: string): NamedList | undefined {
  const [, , scope, name] = REFERENCE.exec(reference) ?? [];
  return placesOf(id, scope)
    .flatMap((place) => world.firewallOf(place).ipsets)
    .find((ipset) => ipset.name === name);
}

/** Says so if the address names an alias or an IP set that is not there. */
export function danglingIn(world: World, id: string, address: string | undefined): string | undefined {
  const [, plus, , name] = REFERENCE.exec(address ?? '') ?? [];
  if (address === undefined || name === undefined) return undefined;
  if (plus) return ipsetNamed(world, id, address) ? undefined : `no such ipset '${name}'`;
  return aliasNamed(world, id, address) ? undefined : `no such alias '${name}'`;
}

/** An IP set may hold both families. */
export function familyOf(world: World, id: string, address: string | undefined): number | undefined {
  if (address === undefined || address.startsWith('+')) return undefined;
  if (isReference(address)) return aliasNamed(world, id, address)?.ipversion;
  return address.includes(':') ? 6 : 4;
}

export function networkOf(cidr: string): string {
  if (!ipaddr.IPv4.isValidCIDR(cidr)) return cidr;
  return `${ipaddr.IPv4.networkAddressFromCIDR(cidr)}/${cidr.split('/')[1]}`;
}

function complaint(address: string): string | undefined {
  const [first = '', bits] = address.split('/');
  if (!first.split('-').every((end) => isIP(end))) return `invalid IP address: ${address}`;
  if (networkOf(address) === address) return undefined;
  const binary = ipaddr
    .parse(first)
    .toByteArray()
    .map((byte) => byte.toString(2).padStart(8, '0'));
  return `invalid IP address: Invalid prefix ${binary.join('')}/${bits}`;
}

export const addressField: Field = {
  type: 'string',
  check: (value) => (isReference(value) ? undefined : value.split(',').map(complaint).find(Boolean)),
};
