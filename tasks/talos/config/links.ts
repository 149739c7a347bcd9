// What a user's patches say of a node's links, in the main document or in documents of their own.
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import type { Link } from '../../../lib/clients/talos/index.ts';
import type { Vars } from '../../../lib/sdk/index.ts';
import { withoutPrefix } from '../../shared/inventory.ts';

const list = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> => z.array(item).catch([]);
const text = z.string().optional().catch(undefined);
const selector = z.record(z.string(), z.unknown());
const routes = list(z.object({ network: text, destination: text, gateway: text }));

const addressing = {
  addresses: list(z.string()),
  routes,
  vip: z.object({ ip: z.string() }).optional().catch(undefined),
};
const ports = z
  .object({ interfaces: list(z.string()), deviceSelectors: list(selector) })
  .optional()
  .catch(undefined);
const entrySchema = z.object({
  ...addressing,
  interface: text,
  deviceSelector: selector.optional(),
  vlans: list(z.object({ ...addressing, vlanId: z.number() })),
  bridge: ports,
  bond: ports,
});
const mainSchema = z.object({ machine: z.object({ network: z.object({ interfaces: z.array(entrySchema) }) }) });
const documentSchema = z.object({
  kind: z.string().regex(/^(Link|LinkAlias|Bond|Bridge|VLAN|Layer2VIP)Config$/),
  name: z.string(),
  addresses: list(z.object({ address: z.string() })),
  routes,
  links: list(z.string()),
  selector: z.object({ match: z.string() }).optional().catch(undefined),
});

export interface DeclaredLink {
  name: string | undefined;
  /** A VLAN, bridge or bond, which has the MAC of the NIC beneath it. */
  isStacked: boolean;
  addresses: string[];
  /** Those of its default routes. */
  gateways: string[];
  ports: { interfaces: string[]; deviceSelectors: Vars[] } | undefined;
  /** The kind of its document, or else how it is written into the list of interfaces. */
  form: string | ((settings: Vars) => Vars);
}

export interface Declared {
  links: DeclaredLink[];
  vips: string[];
  /** The expression that each alias selects its link by. */
  aliases: Map<string, string>;
}

const defaultGateways = (all: z.output<typeof routes>): string[] =>
  all.flatMap(({ network, destination = network, gateway }) =>
    gateway && (destination ?? '/0').endsWith('/0') ? gateway : [],
  );

function linksIn(entry: z.output<typeof entrySchema>): DeclaredLink[] {
  const { interface: name, deviceSelector, addresses, bridge = entry.bond } = entry;
  const form = (settings: Vars): Vars => ({
    ...(deviceSelector ? { deviceSelector } : { interface: name }),
    ...settings,
  });
  return [
    { name, form, addresses, isStacked: bridge !== undefined, ports: bridge, gateways: defaultGateways(entry.routes) },
    ...entry.vlans.map(({ vlanId, ...vlan }) => ({
      ...{ name: name && `${name}.${vlanId}`, isStacked: true, ports: undefined },
      ...{ addresses: vlan.addresses, gateways: defaultGateways(vlan.routes) },
      form: (settings: Vars) => form({ vlans: [{ vlanId, ...settings }] }),
    })),
  ];
}

export function declaredIn(documents: readonly unknown[]): Declared {
  const entries = documents.flatMap((one) => mainSchema.safeParse(one).data?.machine.network.interfaces ?? []);
  const others = documents.flatMap((one) => documentSchema.safeParse(one).data ?? []);
  const ofKind = (kinds: RegExp): typeof others => others.filter(({ kind }) => kinds.test(kind));
  const ownDocuments = ofKind(/^(Link|Bond|Bridge|VLAN)Config/).map(({ kind, name, addresses, routes, links }) => ({
    ...{ name, form: kind, isStacked: kind !== 'LinkConfig', gateways: defaultGateways(routes) },
    addresses: addresses.map(({ address }) => address),
    ports: { interfaces: links, deviceSelectors: [] },
  }));
  return {
    links: [...entries.flatMap(linksIn), ...ownDocuments],
    vips: [
      ...entries.flatMap((entry) => [entry, ...entry.vlans]).flatMap(({ vip }) => vip?.ip ?? []),
      ...ofKind(/VIP/).map(({ name }) => name),
    ],
    aliases: new Map(ofKind(/Alias/).map(({ name, selector }) => [name, selector?.match ?? ''])),
  };
}

/** Whatever their prefix lengths and their spelling. */
export function sameAddress(one: string, other: string): boolean {
  const [first, second] = [one, other].map(withoutPrefix);
  const normal = (address = ''): string => (ipaddr.isValid(address) ? ipaddr.parse(address).toString() : address);
  return normal(first) === normal(second);
}

/** The bridge or bond that the NIC with this MAC is in, if any. `present` are the machine's links as it lists them. */
export function masterOf(
  { links, aliases }: Declared,
  mac: string,
  present: readonly Link[],
): DeclaredLink | undefined {
  const isNic = (name: string): boolean =>
    Boolean(aliases.get(name)?.toLowerCase().includes(mac)) ||
    present.some(({ names, macs, physical }) => physical && names.includes(name) && macs.includes(mac));
  const selects = ({ hardwareAddr, permanentAddr = hardwareAddr, physical }: Vars): boolean =>
    permanentAddr === undefined
      ? physical === true
      : mac.startsWith(String(permanentAddr).toLowerCase().replace(/\*$/, ''));
  const over = (isPort: (ports: NonNullable<DeclaredLink['ports']>) => boolean): DeclaredLink | undefined =>
    links.find(({ ports }) => ports && isPort(ports));
  const master = over(({ interfaces, deviceSelectors }) => interfaces.some(isNic) || deviceSelectors.some(selects));
  // A bond may be in a bridge.
  return master && (over(({ interfaces }) => interfaces.includes(master.name ?? '')) ?? master);
}
