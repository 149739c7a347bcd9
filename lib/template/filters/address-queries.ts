import { fail } from '../python/errors.ts';
import { integer, type Value } from '../python/values.ts';
import { Network } from './network.ts';

/** Answers one question about an address. `written` is the address as it was given. */
export type Query = (network: Network, written: Value) => Value;

const PRIVATE_RANGES = [
  'private',
  'uniqueLocal',
  'carrierGradeNat',
  'linkLocal',
  'reserved',
  'benchmarking',
  'broadcast',
];

/** The address names its whole network, and no one host in it. */
export const isWhole = (network: Network): boolean => network.size > 1n && network.address === network.first;

const netmask = (network: Network): string => network.text((1n << BigInt(network.bits)) - network.size);
const hostmask = (network: Network): string => network.text(network.size - 1n);
const isHost = (network: Network): boolean => !isWhole(network) || network.size === 2n;
const inRange =
  (...ranges: string[]): Query =>
  (network, written) =>
    ranges.includes(network.range()) ? written : null;

export function usableAt(network: Network, address: bigint): string | null {
  const [first, last] = network.usable();
  return network.size > 1n && address >= first && address <= last ? network.text(address) : null;
}

function needingPrefix(query: Query): Query {
  return (network, written) =>
    network.hasPrefix ? query(network, written) : fail('the address has no prefix, such as /24');
}

function peer(network: Network): string {
  const other =
    network.size === 2n || network.size === 4n ? usableAt(network, network.address ^ (network.size - 1n)) : null;
  return other ?? fail('only a host of a point-to-point network has a peer');
}

function reverseName(network: Network): string {
  if (network.bits === 32) return `${network.text().split('.').reverse().join('.')}.in-addr.arpa.`;
  return `${[...network.address.toString(16).padStart(32, '0')].reverse().join('.')}.ip6.arpa.`;
}

function asVersion4(network: Network, written: Value): Value {
  if (network.bits === 32) return written;
  if (![0n, 0xffffn].includes(network.address >> 32n) || network.prefix < 96) return false;
  return new Network(network.address & 0xffffffffn, 32, network.prefix - 96).cidr();
}

const BY_NAMES: Record<string, Query> = {
  '': (network) => (network.hasPrefix ? network.cidr() : network.text()),
  'address ip': (network) => (isHost(network) || network.bits === 128 ? network.text() : null),
  'address/prefix host/prefix gateway gw hostnet router': (network) =>
    network.size > 2n && [network.first, network.last].includes(network.address) ? false : network.cidr(),
  bool: () => true,
  broadcast: (network) => (network.size > 2n ? network.text(network.last) : null),
  cidr: (network) => network.cidr(),
  first_usable: needingPrefix((network) => usableAt(network, network.usable()[0])),
  last_usable: needingPrefix((network) => usableAt(network, network.usable()[1])),
  next_usable: needingPrefix((network) => usableAt(network, network.address + 1n)),
  previous_usable: needingPrefix((network) => usableAt(network, network.address - 1n)),
  range_usable: needingPrefix((network) =>
    network.size > 1n
      ? network
          .usable()
          .map((end) => network.text(end))
          .join('-')
      : null,
  ),
  peer: needingPrefix(peer),
  host: (network) => (isHost(network) ? network.cidr() : null),
  'hostmask wildcard': hostmask,
  int: (network) => (network.hasPrefix ? `${network.address}/${network.prefix}` : integer(network.address)),
  'ip/prefix': (network) => (network.size > 1n && isHost(network) ? network.cidr() : null),
  ip_netmask: (network) => (network.size > 1n && isHost(network) ? `${network.text()} ${netmask(network)}` : null),
  'ipv4 v4': asVersion4,
  'ipv6 v6': (network, written) =>
    network.bits === 128 ? written : new Network((0xffffn << 32n) | network.address, 128, network.prefix + 96).cidr(),
  'link-local': inRange('linkLocal'),
  'loopback lo': inRange('loopback'),
  multicast: inRange('multicast'),
  private: inRange(...PRIVATE_RANGES),
  public: inRange('unicast'),
  unicast: (network, written) => (network.range() === 'multicast' ? null : written),
  net: (network) => (isWhole(network) ? network.cidr() : null),
  netmask,
  'network network_id': (network) => network.text(network.first),
  'subnet network/prefix': (network) => network.cidr(network.first),
  network_netmask: (network) => `${network.text(network.first)} ${netmask(network)}`,
  network_wildcard: (network) => `${network.text(network.first)} ${hostmask(network)}`,
  prefix: (network) => network.prefix,
  revdns: reverseName,
  size: (network) => integer(network.size),
  size_usable: (network) => integer(network.size > 2n ? network.size - 2n : network.size === 2n ? 2n : 0n),
  type: (network) => (isWhole(network) ? 'network' : 'address'),
  version: (network) => (network.bits === 32 ? 4 : 6),
  wrap: (network, written) =>
    network.bits === 32 ? written : `[${network.text()}]${network.hasPrefix ? `/${network.prefix}` : ''}`,
};

export const QUERIES = new Map(
  Object.entries(BY_NAMES).flatMap(([names, query]) => names.split(' ').map((name) => [name, query] as const)),
);
