import type { Request } from '../api/route.ts';
// IP sets and security groups. Their names are stored in lower case, and looked up as they are given.

import { requireSame, withDigest } from '../api/digest.ts';
import { badParameters, fail } from '../api/errors.ts';
import type { Field, Fields, Properties } from '../api/fields.ts';
import { flag, required, text } from '../api/fields.ts';
import { digest } from '../api/formats.ts';
import type { Route } from '../api/route.ts';
import { typed } from '../api/sections.ts';
import type { NamedList } from '../world.ts';
import { danglingIn, networkOf } from './addresses.ts';
import { firewallName, withoutFullPrefix } from './aliases.ts';
import { changeFirewall } from './change.ts';
import { ruleRoutes } from './rules.ts';
import type { Scope } from './scopes.ts';
import { asStored, scoped } from './scopes.ts';

interface Kind {
  table: 'ipsets' | 'groups';
  /** The parameter that holds the name. */
  key: string;
  name: Field;
  /** How errors begin with it, and how they go on with it. */
  titles: [first: string, within: string];
}

const IPSET: Kind = { table: 'ipsets', key: 'name', name: firewallName, titles: ['IPSet', 'IPSet'] };
const GROUP: Kind = {
  table: 'groups',
  key: 'group',
  name: { ...firewallName, max: 18 },
  titles: ['Security group', 'security group'],
};

function accessTo({ idOf }: Scope, { table, key, titles }: Kind) {
  const all = ({ world, params }: Request): NamedList[] => world.firewallOf(idOf(params))[table];
  const named = (request: Request, name = request.params[key]): NamedList =>
    all(request).find((list) => list.name === name) ?? fail(`no such ${titles[1]} '${name}'`);
  const replace = (request: Request, old: NamedList | undefined, ...lists: NamedList[]): void => {
    const kept = [...all(request).filter(({ name }) => name !== old?.name), ...lists];
    changeFirewall(request.world, idOf(request.params), { [table]: kept });
  };
  const load = (request: Request): Properties[] => named(request).entries;
  const save = (request: Request, entries: Properties[]): void =>
    replace(request, named(request), { ...named(request), entries });
  return { all, named, replace, load, save };
}

function listRoutes(scope: Scope, kind: Kind, path: string): Route[] {
  const { all, named, replace } = accessTo(scope, kind);
  const { key, titles } = kind;
  const index = (request: Request): object[] =>
    all(request).map(({ name, comment }) => ({ [key]: name, ...(comment && { comment }) }));
  const params = { [key]: required(kind.name), rename: kind.name, comment: text, digest };
  return [
    scoped('GET', path, scope.reading, (request) => withDigest(index(request))),
    scoped('POST', path, { ...scope.writing, params }, (request) => {
      const { [key]: given = '', rename, comment } = request.params;
      const name = given.toLowerCase();
      if (rename) requireSame(index(request), request.params.digest);
      if (given !== rename && all(request).some((list) => list.name === given)) {
        badParameters({ [key]: `${titles[0]} '${given}' already exists` });
      }
      const old = rename ? named(request, rename) : all(request).find((list) => list.name === name);
      replace(request, old, asStored({ name, entries: old?.entries ?? [], comment: comment ?? old?.comment }));
    }),
    scoped(
      'DELETE',
      `${path}/{${key}}`,
      { ...scope.writing, params: kind === IPSET ? { force: flag } : {} },
      (request) => {
        const list = named(request);
        if (list.entries.length > 0 && request.params.force !== '1') fail(`${titles[0]} '${list.name}' is not empty`);
        replace(request, list);
      },
    ),
  ];
}

const ENTRY: Fields = { cidr: required(text), nomatch: flag, comment: text };

function entryOf({ world, params }: Request, id: string): Properties {
  const { cidr = '', nomatch, comment } = params;
  if (cidr.endsWith('/0')) badParameters({ cidr: 'a zero prefix is not allowed in ipset entries' });
  const dangling = danglingIn(world, id, cidr);
  if (dangling) fail(dangling);
  return asStored({ cidr: withoutFullPrefix(networkOf(cidr)), ...(nomatch === '1' && { nomatch }), comment });
}

export function ipsetRoutes(scope: Scope): Route[] {
  const path = `${scope.path}/ipset`;
  const { load, save } = accessTo(scope, IPSET);
  const shown = (request: Request): Record<string, unknown>[] =>
    withDigest(load(request).map((one) => typed(one, ENTRY)));
  const others = (request: Request): Properties[] => {
    requireSame(
      load(request).map((one) => typed(one, ENTRY)),
      request.params.digest,
    );
    return load(request).filter(({ cidr }) => cidr !== request.params.cidr);
  };
  const one = (request: Request): object =>
    shown(request).find(({ cidr }) => cidr === request.params.cidr) ?? badParameters({ cidr: 'no such IP/Network' });
  return [
    ...listRoutes(scope, IPSET, path),
    scoped('GET', `${path}/{name}`, scope.reading, shown),
    scoped('POST', `${path}/{name}`, { ...scope.writing, params: ENTRY }, (request) => {
      const [entries, entry] = [load(request), entryOf(request, scope.idOf(request.params))];
      if (entries.some(({ cidr }) => cidr === entry.cidr))
        badParameters({ cidr: `address '${entry.cidr}' already exists` });
      save(request, [...entries, entry]);
    }),
    scoped('GET', `${path}/{name}/{cidr}`, scope.reading, one),
    scoped('PUT', `${path}/{name}/{cidr}`, { ...scope.writing, params: { ...ENTRY, digest } }, (request) => {
      one(request);
      save(request, [...others(request), entryOf(request, scope.idOf(request.params))]);
    }),
    scoped('DELETE', `${path}/{name}/{cidr}`, { ...scope.writing, params: { digest } }, (request) =>
      save(request, others(request)),
    ),
  ];
}

export function securityGroupRoutes(scope: Scope): Route[] {
  const path = `${scope.path}/groups`;
  const { load, save } = accessTo(scope, GROUP);
  return [
    ...listRoutes(scope, GROUP, path),
    ...ruleRoutes({ scope, path: `${path}/{group}`, isGroup: true, load, save }),
  ];
}
