// Puts a node's addresses on one link each, beside whatever the user's patches make of the network.
import { isIPv6 } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { MAIN, MachineConfig, type TalosApi, toYaml } from '../../../lib/clients/talos/index.ts';
import { asList, isMapping, someLeaf, valueAt } from '../../../lib/common/values.ts';
import { IchorError, isUnknown, type ReadContext, type Unknown, type Vars } from '../../../lib/sdk/index.ts';
import { known } from '../cluster/members.ts';
import { type Declared, type DeclaredLink, declaredIn, masterOf, sameAddress } from './links.ts';
import type { ConfigParams } from './params.ts';

export interface Layout {
  declared: Declared;
  /** The link that gets the addresses and the VIP. Unset, it is the NIC. */
  target: Pick<DeclaredLink, 'name' | 'form' | 'isStacked'> | undefined;
}

/** As if no patch touched the network. */
export const PLAIN: Layout = { declared: { links: [], vips: [], aliases: new Map() }, target: undefined };

const INTERFACES = ['machine', 'network', 'interfaces'];

/** Such a patch needs ichor's own entry to be there, and then does the placing itself. */
const deletesLinks = (document: unknown): boolean =>
  someLeaf(valueAt(document, INTERFACES), (leaf) => leaf === 'delete') ||
  valueAt(document, ['machine', 'network', '$patch']) !== undefined;

export async function layoutOf(params: ConfigParams, documents: readonly unknown[], node?: TalosApi): Promise<Layout> {
  const { ip, link: name } = params;
  const declared = documents.some(deletesLinks) ? PLAIN.declared : declaredIn(documents);
  const { links, vips } = declared;
  if (name) {
    const form = (settings: Vars): Vars => ({ interface: name, ...settings });
    return { declared, target: links.find((link) => link.name === name) ?? { name, form, isStacked: false } };
  }
  if (links.length + vips.length === 0) return PLAIN;
  const holder = links.find(({ addresses }) => addresses.some((address) => ip && sameAddress(address, ip)));
  const mac = known(params.mac);
  if (holder || !mac || !links.some(({ ports, isStacked }) => ports && isStacked)) return { declared, target: holder };
  return { declared, target: masterOf(declared, mac, (await node?.links()) ?? []) };
}

interface Addressing {
  dhcp: boolean;
  addresses: string[];
  gateways: string[];
  vip: string | undefined;
}

/** What the patches do not already say. */
function addressingOf({ role, ip, gateway, ip6, gateway6, vip }: ConfigParams, { links, vips }: Declared): Addressing {
  const isNew = (address: string, among: string[]): boolean => !among.some((other) => sameAddress(other, address));
  const routed = links.flatMap(({ gateways }) => gateways.map(isIPv6));
  const given = links.flatMap(({ addresses }) => addresses);
  return {
    dhcp: !ip,
    addresses: [ip, ip6].flatMap((address) => (address && isNew(address, given) ? address : [])),
    gateways: [ip && gateway, ip6 && gateway6].flatMap((one) => (one && !routed.includes(isIPv6(one)) ? one : [])),
    vip: role === 'controlplane' && vip && isNew(vip, vips) ? vip : undefined,
  };
}

const unlessEmpty = <Item>(items: Item[]): Item[] | undefined => (items.length > 0 ? items : undefined);

function asEntry({ dhcp, addresses, gateways, vip }: Addressing): Vars {
  const routes = gateways.map((gateway) => ({ network: isIPv6(gateway) ? '::/0' : '0.0.0.0/0', gateway }));
  return { dhcp, addresses: unlessEmpty(addresses), routes: unlessEmpty(routes), vip: vip && { ip: vip } };
}

/** A link that has a document must not have an entry too. */
function asDocuments(kind: string, name: string | undefined, { dhcp, addresses, gateways, vip }: Addressing): Vars[] {
  const settings = {
    addresses: unlessEmpty(addresses.map((address) => ({ address }))),
    routes: unlessEmpty(gateways.map((gateway) => ({ gateway }))),
  };
  return [
    { kind, name, ...settings },
    ...(dhcp ? [{ kind: 'DHCPv4Config', name }] : []),
    ...(vip ? [{ kind: 'Layer2VIPConfig', name: vip, link: name }] : []),
  ].map((document) => ({ apiVersion: 'v1alpha1', ...document }));
}

export function macOf({ nics, macs }: ConfigParams, name: string): string | Unknown {
  const mac = nics[name]?.macaddr ?? (isUnknown(macs) ? macs : macs?.[name]);
  if (mac !== undefined) return mac;
  throw new IchorError(`the further NIC ${name} has no MAC`, { hint: 'Give it a macaddr.' });
}

function furtherNics(params: ConfigParams): Vars[] {
  return Object.entries(params.nics).map(([name, { ip, ip6, mtu, routes }]) => ({
    // While it is not known, only the user's patches are being checked.
    deviceSelector: { permanentAddr: known(macOf(params, name)) ?? '*' },
    dhcp: false,
    addresses: unlessEmpty([ip, ip6].flatMap((address) => address ?? [])),
    routes: unlessEmpty(routes ?? []),
    mtu: mtu ?? undefined,
  }));
}

/** Talos would give etcd and the kubelet the lowest address of any NIC. */
function keptToFirstNic({ role, nics, ip, ip6 }: ConfigParams): Vars | undefined {
  const further = Object.values(nics).flatMap((nic) => [nic.ip, nic.ip6].flatMap((address) => address ?? []));
  if (further.length === 0) return undefined;
  const families = [ip, ...(ip6 ? [ip6] : [])].map((address) => (address?.includes(':') ? '::/0' : '0.0.0.0/0'));
  const alone = further.map((address) => `!${address.replace(/\/.*/, address.includes(':') ? '/128' : '/32')}`);
  const subnets = [...new Set(families), ...alone];
  return {
    machine: { kubelet: { nodeIP: { validSubnets: subnets } } },
    ...(role === 'controlplane' && { cluster: { etcd: { advertisedSubnets: subnets } } }),
  };
}

/** The documents that go before the user's patches, and those that add to a link of theirs. */
export function networkPatches(params: ConfigParams, { declared, target }: Layout): { before: Vars[]; after: Vars[] } {
  const { mac, ip, nameservers, pod_subnets: podSubnets, service_subnets: serviceSubnets } = params;
  const own = addressingOf(params, declared);
  const isNeeded = own.addresses.length > 0 || own.vip !== undefined || Boolean(ip) || Boolean(target?.isStacked);
  const deviceSelector = known(mac) ? { hardwareAddr: mac } : { physical: true };
  const interfaces = [...(isNeeded && !target ? [{ deviceSelector, ...asEntry(own) }] : []), ...furtherNics(params)];
  const network = { ...(interfaces.length > 0 && { interfaces }), ...(nameservers?.length && { nameservers }) };
  const subnets = { ...(podSubnets?.length && { podSubnets }), ...(serviceSubnets?.length && { serviceSubnets }) };
  const before = [
    Object.keys(network).length > 0 ? { machine: { network } } : undefined,
    Object.keys(subnets).length > 0 ? { cluster: { network: subnets } } : undefined,
    keptToFirstNic(params),
  ].filter((document) => document !== undefined);
  if (!target || !isNeeded) return { before, after: [] };
  const { form, name } = target;
  if (typeof form === 'string') return { before, after: asDocuments(form, name, own) };
  return { before, after: [{ machine: { network: { interfaces: [form(asEntry(own))] } } }] };
}

/**
 * `hardwareAddr` also selects each VLAN, bridge and bond on the NIC. It is replaced only after the patches, which may
 * merge with the entry by it.
 */
export function withNicAlone(
  ctx: ReadContext,
  config: MachineConfig,
  { mac }: ConfigParams,
  { declared }: Layout,
): MachineConfig {
  if (!declared.links.some(({ isStacked }) => isStacked)) return config;
  const documents = structuredClone(config.documents);
  const entries = asList(valueAt(documents.get(MAIN), INTERFACES)).filter(isMapping);
  const ofNic = entries.filter(({ deviceSelector }) => isDeepStrictEqual(deviceSelector, { hardwareAddr: mac }));
  for (const entry of ofNic) entry.deviceSelector = { permanentAddr: mac };
  return ofNic.length > 0 ? new MachineConfig(ctx, toYaml([...documents.values()])) : config;
}
