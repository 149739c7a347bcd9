import { isIP } from 'node:net';
import { requireSame, withDigest } from '../api/digest.ts';
import { badParameters } from '../api/errors.ts';
import type { Field } from '../api/fields.ts';
import { format, required, text } from '../api/fields.ts';
import { digest } from '../api/formats.ts';
import type { Route } from '../api/route.ts';
import type { Alias, World } from '../world.ts';
import { refilter } from './change.ts';
import type { Scope } from './scopes.ts';
import { asStored, scoped } from './scopes.ts';

export const firewallName: Field = { type: 'string', pattern: /^[A-Za-z][\w-]+$/, min: 2, max: 64 };
const cidr = required(format((value) => isIP(value.replace(/\/\d+$/, '')) > 0, 'unable to parse IP or CIDR'));

const isNamed = (name: string | undefined) => (alias: Alias) => alias.name.toLowerCase() === name?.toLowerCase();

export const withoutFullPrefix = (address: string): string =>
  address.replace(address.includes(':') ? /\/128$/ : /\/32$/, '');

/** One digest covers all the aliases of an id. */
function load(world: World, id: string, digest?: string): Alias[] {
  const aliases = world.aliases.get(id) ?? [];
  requireSame(aliases, digest);
  return aliases;
}

function save(world: World, id: string, aliases: Alias[]): void {
  const sorted = aliases.toSorted((a, b) => (a.name.toLowerCase() < b.name.toLowerCase() ? -1 : 1));
  if (sorted.length > 0) world.aliases.set(id, sorted);
  else world.aliases.delete(id);
  refilter(world, id);
}

/** As it reads back from its line in the firewall's file. */
function stored({ name, cidr: address, comment }: { name: string; cidr: string; comment?: string }): Alias {
  return asStored<Alias>({ name, cidr: withoutFullPrefix(address), ipversion: address.includes(':') ? 6 : 4, comment });
}

export function aliasRoutes({ path, idOf, reading, writing }: Scope): Route[] {
  const find = (aliases: Alias[], name: string): Alias =>
    aliases.find(isNamed(name)) ?? badParameters({ name: 'no such alias' });
  return [
    scoped('GET', `${path}/aliases`, reading, ({ world, params }) => withDigest(load(world, idOf(params)))),
    scoped('GET', `${path}/aliases/{name}`, reading, ({ world, params }) =>
      find(load(world, idOf(params)), params.name ?? ''),
    ),
    scoped(
      'POST',
      `${path}/aliases`,
      { ...writing, params: { name: required(firewallName), cidr, comment: text } },
      ({ world, params }) => {
        const { name = '', cidr = '', comment } = params;
        const aliases = load(world, idOf(params));
        if (aliases.some(isNamed(name))) badParameters({ name: `alias '${name}' already exists` });
        save(world, idOf(params), [...aliases, stored({ name, cidr, comment })]);
      },
    ),
    scoped(
      'PUT',
      `${path}/aliases/{name}`,
      { ...writing, params: { cidr, comment: text, digest } },
      ({ world, params }) => {
        const { name = '', cidr = '', comment } = params;
        const aliases = load(world, idOf(params), params.digest);
        save(world, idOf(params), aliases.with(aliases.indexOf(find(aliases, name)), stored({ name, cidr, comment })));
      },
    ),
    scoped('DELETE', `${path}/aliases/{name}`, { ...writing, params: { digest } }, ({ world, params }) => {
      const kept = load(world, idOf(params), params.digest).filter((alias) => !isNamed(params.name)(alias));
      save(world, idOf(params), kept);
    }),
  ];
}
