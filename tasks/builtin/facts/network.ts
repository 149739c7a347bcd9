// The host's interfaces and addresses, from what `ip -j` says.

import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import type { Vars } from '../../../lib/sdk/index.ts';
import { linesOf } from '../support/command.ts';
import type { Survey } from './survey.ts';

const addressSchema = z.object({
  family: z.string(),
  local: z.string(),
  prefixlen: z.number(),
  broadcast: z.string().optional(),
  scope: z.string(),
  label: z.string().optional(),
});
const linkSchema = z.object({
  ifname: z.string(),
  mtu: z.number(),
  promiscuity: z.number().default(0),
  operstate: z.string(),
  link_type: z.string(),
  address: z.string().optional(),
  master: z.string().optional(),
  linkinfo: z.object({ info_kind: z.string().optional() }).optional(),
  addr_info: z.array(addressSchema),
});
const routeSchema = z.object({ dev: z.string(), gateway: z.string().optional(), prefsrc: z.string().optional() });

type Address = z.output<typeof addressSchema>;
type Link = z.output<typeof linkSchema>;

const TYPES: Record<string, string> = {
  ether: 'ether',
  loopback: 'loopback',
  infiniband: 'infiniband',
  ppp: 'ppp',
  none: 'tunnel',
};
const KINDS: Record<string, string> = { bridge: 'bridge', bond: 'bonding' };

const listOf = <Item>(schema: z.ZodType<Item>, said: string): Item[] =>
  z.array(schema).parse(JSON.parse(said.trim() || '[]'));

function addressFacts({ family, local: address, prefixlen, broadcast = '', scope }: Address): Vars {
  const prefix = String(prefixlen);
  if (family === 'inet6') return { address, prefix, scope };
  const network = String(ipaddr.IPv4.networkAddressFromCIDR(`${address}/${prefix}`));
  return { address, broadcast, netmask: String(ipaddr.IPv4.subnetMaskFromPrefixLength(prefixlen)), network, prefix };
}

function linkFacts({ mtu, link_type: type, address, linkinfo }: Link): Vars {
  return {
    mtu,
    type: KINDS[linkinfo?.info_kind ?? ''] ?? TYPES[type] ?? 'unknown',
    ...(address && type !== 'loopback' && { macaddress: address }),
  };
}

function interfaceFacts(link: Link, all: readonly Link[]): Vars {
  const [[ipv4, ...others] = [], ipv6 = []] = ['inet', 'inet6'].map((family) =>
    link.addr_info.filter((each) => each.family === family).map(addressFacts),
  );
  const members = all.filter(({ master }) => master === link.ifname).map(({ ifname }) => ifname);
  const kind = link.linkinfo?.info_kind;
  return {
    device: link.ifname,
    ...linkFacts(link),
    active: link.operstate !== 'DOWN',
    promisc: link.promiscuity > 0,
    ...(ipv4 && { ipv4 }),
    ...(others.length > 0 && { ipv4_secondaries: others }),
    ...(ipv6.length > 0 && { ipv6 }),
    ...(kind === 'bridge' && { interfaces: members }),
    ...(kind === 'bond' && { slaves: members }),
  };
}

function defaultFacts(said: string, links: readonly Link[]): Vars {
  const [route] = listOf(routeSchema, said);
  if (!route) return {};
  const link = links.find(({ ifname }) => ifname === route.dev);
  const address = links.flatMap(({ addr_info }) => addr_info).find(({ local }) => local === route.prefsrc);
  return {
    interface: route.dev,
    ...(route.gateway && { gateway: route.gateway }),
    ...(link &&
      address && { ...addressFacts(address), ...linkFacts(link), ...(address.label && { alias: address.label }) }),
  };
}

function resolverFacts(text = ''): Vars {
  const lines = linesOf(text).map((line) => line.trim().split(/\s+/));
  const after = (word: string): string[] => lines.filter(([first]) => first === word).flatMap(([, ...rest]) => rest);
  const [nameservers, search, [domain], options] = [
    after('nameserver'),
    after('search'),
    after('domain'),
    after('options'),
  ];
  return {
    ...(nameservers.length > 0 && { nameservers }),
    ...(search.length > 0 && { search }),
    ...(domain && { domain }),
    ...(options.length > 0 && {
      options: Object.fromEntries(options.map((option) => [option.split(':')[0], option.split(':')[1] ?? true])),
    }),
  };
}

export function networkFacts(seen: Survey): Vars {
  const dns = resolverFacts(seen.file('/etc/resolv.conf'));
  const links = listOf(linkSchema, seen.addresses);
  // Without iproute2 they are left undefined, which is louder than empty.
  if (links.length === 0) return { dns };
  const addresses = (family: string): string[] =>
    links
      .flatMap(({ addr_info }) => addr_info)
      .flatMap((each) => (each.family === family && !/^(127\.|::1$)/.test(each.local) ? each.local : []));
  return {
    ...Object.fromEntries(links.map((link) => [link.ifname.replace(/[-:]/g, '_'), interfaceFacts(link, links)])),
    dns,
    interfaces: links.map(({ ifname }) => ifname),
    all_ipv4_addresses: addresses('inet'),
    all_ipv6_addresses: addresses('inet6'),
    default_ipv4: defaultFacts(seen.route4, links),
    default_ipv6: defaultFacts(seen.route6, links),
  };
}
