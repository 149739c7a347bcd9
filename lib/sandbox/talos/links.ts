import ipaddr from 'ipaddr.js';
import type { Leases } from '../guests/leases.ts';
import { type Address, withoutPrefix } from '../guests/system.ts';
import type { Hardware, Nic } from '../types.ts';
import { glob, selects } from './cel.ts';
import type { Extra, Interface, MachineConfig } from './config.ts';
import type { Routing } from './routes.ts';

export interface Link {
  name: string;
  alias?: string;
  /** A VLAN, bridge or bond has that of the NIC beneath it. */
  mac: string;
  nic: Nic;
  kind: '' | 'vlan' | 'bridge' | 'bond';
  /** The bridge or bond that it is a port of. */
  master?: string;
  /** For a VLAN, what its parent's entry says of it. */
  settings?: Addressing;
}

type Addressing = Pick<Interface, 'addresses' | 'routes' | 'dhcp' | 'vip' | 'ignore'>;

const isCalled = (link: Link, name: string | undefined): boolean =>
  name !== undefined && [link.name, link.alias].includes(name);

function isSelected({ mac, kind }: Link, selector: Record<string, unknown>): boolean {
  const facts: Record<string, string> = kind
    ? { hardwareAddr: mac, physical: 'false' }
    : { hardwareAddr: mac, permanentAddr: mac, physical: 'true', driver: 'virtio_net' };
  return Object.entries(selector).every(([key, value]) => glob(`${value}`.toLowerCase(), facts[key] ?? ''));
}

const isMeant = (link: Link, { interface: name, deviceSelector }: Interface): boolean =>
  deviceSelector ? isSelected(link, deviceSelector) : isCalled(link, name);

/** Adds the bonds, bridges and VLANs that the config builds on the links. */
function stack(links: Link[], config: MachineConfig): void {
  const { interfaces } = config.machine.network;
  const join = (kind: Link['kind'], name: string, isPort: (link: Link) => boolean): void => {
    const ports = links.filter(isPort);
    for (const port of ports) port.master = name;
    if (ports[0]) links.push({ name, kind, mac: ports[0].mac, nic: ports[0].nic });
  };
  for (const kind of ['bond', 'bridge'] as const) {
    for (const { interface: name = '', [kind]: ports } of interfaces) {
      if (!ports) continue;
      const isNamed = (link: Link): boolean => ports.interfaces.some((port) => isCalled(link, port));
      join(kind, name, (link) => isNamed(link) || ports.deviceSelectors.some((one) => isSelected(link, one)));
    }
    for (const { name, links: ports } of config.ofKind(kind === 'bond' ? 'BondConfig' : 'BridgeConfig')) {
      join(kind, name, (link) => ports.some((port) => isCalled(link, port)));
    }
  }
  for (const parent of [...links]) {
    const vlan = { kind: 'vlan', mac: parent.mac, nic: parent.nic } as const;
    for (const settings of interfaces.filter((entry) => isMeant(parent, entry)).flatMap(({ vlans }) => vlans)) {
      links.push({ ...vlan, name: `${parent.name}.${settings.vlanId}`, settings });
    }
    for (const document of config.ofKind('VLANConfig')) {
      if (isCalled(parent, document.parent)) links.push({ ...vlan, name: document.name });
    }
  }
}

export function linksOf(hardware: Hardware, platform: string, config?: MachineConfig): Link[] {
  const links = hardware.nics.map(
    (nic, index): Link => ({
      name: platform === 'metal' ? `ens${18 + index}` : `eth${index}`,
      mac: nic.mac.toLowerCase(),
      nic,
      kind: '',
    }),
  );
  for (const { name, selector } of config?.ofKind('LinkAliasConfig') ?? []) {
    const [link, another] = links.filter(({ mac }) =>
      selects(selector.match ?? 'false', {
        link: { permanent_addr: mac, hardware_addr: mac, driver: 'virtio_net', kind: '', type: 1 },
      }),
    );
    if (link && !another) link.alias ??= name;
  }
  if (config) stack(links, config);
  return links;
}

function interfacesOf(link: Link, config: MachineConfig | undefined): Addressing[] {
  const entries = (config?.machine.network.interfaces ?? []).filter((entry) => isMeant(link, entry));
  return link.settings ? [...entries, link.settings] : entries;
}

const linkDocuments = (config: MachineConfig | undefined): Extra[] =>
  ['LinkConfig', 'BondConfig', 'BridgeConfig', 'VLANConfig'].flatMap((kind) => config?.ofKind(kind) ?? []);

/** Static addresses and leases. `platform` decides whether cloud-init's count: metal does not read it. */
export function ownAddresses(links: Link[], platform: string, leases: Leases, config?: MachineConfig): Address[] {
  const statics = linkDocuments(config);
  const clients = config?.ofKind('DHCPv4Config') ?? [];
  return links.flatMap((link) => {
    const interfaces = interfacesOf(link, config);
    if (statics.some(({ name, up }) => isCalled(link, name) && up === false)) return [];
    const given = platform === 'metal' || link.kind ? undefined : link.nic.address;
    if (interfaces.some(({ ignore }) => ignore)) return given ? [{ mac: link.mac, link: link.name, cidr: given }] : [];
    const cidrs = [
      ...(given ? [given] : []),
      ...interfaces.flatMap(({ addresses }) => addresses),
      ...statics
        .filter(({ name }) => isCalled(link, name))
        .flatMap(({ addresses }) => addresses.map(({ address }) => address)),
    ];
    // A document about any link turns the default off for all of them.
    const byDefault = !given && !link.kind && !link.master && statics.length + clients.length + interfaces.length === 0;
    const asked = interfaces.some(({ dhcp }) => dhcp) || clients.some(({ name }) => isCalled(link, name));
    // A cloud's own DHCP server hands out the address that it gave the port.
    const leasedAlready = given && platform !== 'nocloud';
    if (link.nic.connected && (byDefault || asked) && !leasedAlready) cidrs.push(leases.of(link.mac));
    return [...new Set(cidrs)].map((cidr) => ({ mac: link.mac, link: link.name, cidr }));
  });
}

export function routingOf(links: Link[], addresses: Address[], platform: string, config?: MachineConfig): Routing {
  const interfaces = links.flatMap((link) => interfacesOf(link, config));
  const statics = linkDocuments(config).filter(({ name }) => links.some((link) => isCalled(link, name)));
  const declared = [
    ...interfaces.flatMap((each) => each.addresses),
    ...statics.flatMap((each) => each.addresses.map(({ address }) => address)),
  ];
  const routes = [
    ...interfaces.flatMap((each) => each.routes),
    ...statics.flatMap((each) => each.routes.map(({ destination, gateway }) => ({ network: destination, gateway }))),
  ].map(({ network, gateway }) => ({ network: network ?? (gateway?.includes(':') ? '::/0' : '0.0.0.0/0'), gateway }));
  const cidrs = addresses.map(({ cidr }) => cidr);
  const isGiven = platform !== 'metal' && links.some(({ nic }) => nic.address);
  return { cidrs, routes, hasDefault: isGiven || cidrs.some((cidr) => !declared.includes(cidr)) };
}

/** The virtual addresses that this node stands for election to. */
export function sharedAddresses(links: Link[], config: MachineConfig): Address[] {
  return links.flatMap((link) =>
    [
      ...interfacesOf(link, config).flatMap(({ vip }) => (vip ? [vip.ip] : [])),
      ...config.ofKind('Layer2VIPConfig').flatMap((vip) => (isCalled(link, vip.link) ? [vip.name] : [])),
    ].map((address) => ({ mac: link.mac, link: link.name, cidr: `${address}/${address.includes(':') ? 128 : 32}` })),
  );
}

/** What etcd or the kubelet goes by: of each NIC's first address in these subnets, the lowest. `!` excludes a subnet. */
export function chosenAddress(addresses: Address[], subnets: readonly string[]): string {
  const isIn = (cidr: string, subnet: string): boolean => {
    const [[address], range] = [ipaddr.parseCIDR(cidr), ipaddr.parseCIDR(subnet)];
    return address.kind() === range[0].kind() && address.match(range);
  };
  const valid = addresses.filter(({ cidr }) =>
    subnets.reduce(
      (stays, one) => (isIn(cidr, one.replace('!', '')) ? !one.startsWith('!') : stays),
      subnets.length === 0,
    ),
  );
  const [lowest = ''] = valid
    .filter((address) => address === valid.find(({ mac }) => mac === address.mac))
    .map(({ cidr }) => withoutPrefix(cidr))
    .sort((a, b) => Number(a.includes(':')) - Number(b.includes(':')) || a.localeCompare(b, 'en', { numeric: true }));
  return lowest;
}
