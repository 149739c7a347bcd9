import { didYouMean } from '../../common/suggest.ts';
import { UNKNOWN } from '../../common/values.ts';
import { type Builtin, type Builtins, builtin } from '../python/builtin.ts';
import { listOf, truthy } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { repr, str } from '../python/text.ts';
import type { Value } from '../python/values.ts';
import { isWhole, QUERIES, type Query, usableAt } from './address-queries.ts';
import { Network } from './network.ts';

const indexIn = (value: Value): bigint | undefined => (/^-?\d+$/.test(str(value)) ? BigInt(str(value)) : undefined);
const count = (value: Value): bigint => indexIn(value) ?? fail(`${repr(value)} is not a whole number`);

/** A query is a name, a position in the network, or a network that the address must be in. */
function queryFor(query: Value): Query {
  const [named, index] = [QUERIES.get(str(query)), indexIn(query)];
  if (named) return named;
  if (index !== undefined) {
    return (network) => {
      if (network.size === 1n) return network.hasPrefix ? network.cidr() : network.text();
      const address = network.nth(index);
      return address !== undefined && network.cidr(address);
    };
  }
  const outer =
    Network.parse(query) ?? fail(`there is no query ${repr(query)}`, didYouMean(str(query), QUERIES.keys()));
  return (network, written) => (outer.holds(network) ? written : null);
}

function ask(value: Value, query: Value, bits?: number): Value {
  if (Array.isArray(value)) return value.map((item) => ask(item, query, bits)).filter(truthy);
  const network = Network.parse(value);
  return network !== undefined && (bits ?? network.bits) === network.bits && queryFor(query)(network, value);
}

const asking = (bits?: number): Builtin => builtin('value query?', (value, query = '') => ask(value, query, bits));

/** A filter that gives false for what is not an address. */
function onNetwork(signature: string, body: (network: Network, ...args: Value[]) => Value): Builtin {
  return builtin(`value ${signature}`, (value, ...args) => {
    const network = Network.parse(value);
    return network !== undefined && body(network, ...args);
  });
}

function wrap(value: Value): Value {
  if (Array.isArray(value)) return value.map((item) => (item === UNKNOWN ? item : wrap(item)));
  return ask(value, 'wrap') || value;
}

function positionIn(network: Network, outer: Network): string {
  if (!outer.holds(network)) fail(`${network.cidr()} is not in ${outer.cidr()}`);
  return String((network.first - outer.first) / network.size + 1n);
}

function subnet(network: Network, query: Value = '', position: Value = null): Value {
  if (query === '') return network.cidr(network.first);
  if (indexIn(query) === undefined) return positionIn(network, Network.required(query));
  const prefix = Number(indexIn(query));
  if (prefix < 0 || prefix > network.bits) return false;
  const index = position === null ? undefined : count(position);
  if (network.size === 1n) {
    // Around a lone address, the index counts the ever smaller networks that hold it.
    const length = Number(index ?? 0) + (index !== undefined && index < 0n ? network.bits : prefix);
    if (length < prefix || length >= network.bits) return false;
    const around = new Network(network.address, network.bits, length);
    return around.cidr(around.first);
  }
  if (prefix < network.prefix) fail(`${network.cidr()} has no subnets as large as /${prefix}`);
  const part = new Network(network.first, network.bits, prefix);
  if (index === undefined) return String(network.size / part.size);
  const address = network.nth(index * part.size);
  return address !== undefined && part.cidr(address);
}

function holdsAsHost(outer: Network, inner: Network): boolean {
  const [first, last] = outer.usable();
  return outer.holds(inner) && inner.first >= first && inner.last <= last;
}

const between = (passes: (a: Network, b: Network) => boolean): Builtin =>
  builtin('value test', (a, b) => passes(Network.required(a), Network.required(b)));

export const ADDRESS_FILTERS: Builtins = {
  ipaddr: asking(),
  ipv4: asking(32),
  ipv6: asking(128),
  ipwrap: builtin('value', wrap),
  ipsubnet: onNetwork('query? index?', subnet),
  ipmath: builtin('value amount', (value, amount) => {
    const network = Network.required(value);
    return network.text(network.address + count(amount));
  }),
  nthhost: onNetwork('query', (network, query) => {
    const index = indexIn(query);
    const address = index === undefined ? undefined : network.nth(index);
    return address !== undefined && network.text(address);
  }),
  next_nth_usable: onNetwork('offset', (network, offset) => usableAt(network, network.address + count(offset))),
  previous_nth_usable: onNetwork('offset', (network, offset) => usableAt(network, network.address - count(offset))),
  network_in_network: between((outer, inner) => outer.holds(inner)),
  network_in_usable: between(holdsAsHost),
  reduce_on_network: builtin('value network', (value, outer) =>
    listOf(value).filter((item) => Network.required(outer).holds(Network.required(item))),
  ),
};

const isAddress = (passes: (network: Network) => boolean): Builtin =>
  onNetwork('', (network) => (isWhole(network) || network.size === 1n) && passes(network));
const isInRange = (query: string): Builtin => builtin('value', (value) => truthy(ask(value, query)));

function isWithin(value: Value, outer: Value): boolean {
  const inner = Network.parse(value);
  return inner !== undefined && Network.required(outer).holds(inner);
}

export const ADDRESS_TESTS: Builtins = {
  ip: isAddress(() => true),
  ipv4: isAddress(({ bits }) => bits === 32),
  ipv6: isAddress(({ bits }) => bits === 128),
  ip_address: isAddress(({ hasPrefix }) => !hasPrefix),
  ipv4_address: isAddress(({ bits, hasPrefix }) => bits === 32 && !hasPrefix),
  ipv6_address: isAddress(({ bits, hasPrefix }) => bits === 128 && !hasPrefix),
  private: isInRange('private'),
  public: isInRange('public'),
  loopback: isInRange('loopback'),
  multicast: isInRange('multicast'),
  in_network: builtin('value network', isWithin),
  subnet_of: builtin('value network', isWithin),
  supernet_of: builtin('value network', (value, inner) => isWithin(inner, value)),
  in_any_network: builtin('value networks', (value, networks) =>
    listOf(networks).some((outer) => isWithin(value, outer)),
  ),
};
