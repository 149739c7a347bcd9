// What still uses a resource that is to be removed.
import {
  type ItemOf,
  loadBalancers,
  type OpenStackReader,
  ports,
  type Resource,
  routers,
  servers,
} from '../../../lib/clients/openstack/index.ts';
import { type Kind, labelOf, markOn, nameOf, taskIdOf } from './ownership.ts';
import { listOwn } from './references.ts';

type Port = ItemOf<typeof ports>;

/** The labels of those that this run is not about to remove. */
export async function staying(os: OpenStackReader, kind: Kind, items: readonly Resource[]): Promise<string[]> {
  const { mark } = await os.ctx.cluster();
  const leaves = (item: Resource): boolean =>
    markOn(kind, item, mark) === mark && os.ctx.leaving.has(taskIdOf(kind, nameOf(kind, item)));
  return items.filter((item) => !leaves(item)).map((item) => labelOf(kind, nameOf(kind, item) || item.id));
}

export async function stayingWhere<Item extends Resource>(
  os: OpenStackReader,
  kind: Kind<Item>,
  uses: (item: Item) => boolean,
): Promise<string[]> {
  return staying(os, kind, (await listOwn(os, kind)).filter(uses));
}

async function holderOf(os: OpenStackReader, port: Port): Promise<string[]> {
  if (/^(octavia|ovn)-lb-/.test(port.name)) {
    const isOnSubnet = ({ vip_subnet_id }: ItemOf<typeof loadBalancers>): boolean =>
      port.fixed_ips.some(({ subnet_id }) => subnet_id === vip_subnet_id);
    return stayingWhere(os, loadBalancers, isOnSubnet);
  }
  // Neutron's own ports, such as those for DHCP, go with their network.
  if (port.device_owner.startsWith('network:')) return stayingWhere(os, routers, ({ id }) => id === port.device_id);
  const server = port.device_id && (await listOwn(os, servers)).find(({ id }) => id === port.device_id);
  return server ? staying(os, servers, [server]) : staying(os, ports, [port]);
}

/** The servers, routers and load balancers that hold these ports, or else the ports themselves. */
export async function stayingHolders(os: OpenStackReader, held: readonly Port[]): Promise<string[]> {
  return (await Promise.all(held.map((port) => holderOf(os, port)))).flat();
}

/** Those of other projects too. */
export async function portsOnSubnet(os: OpenStackReader, subnetId: string): Promise<Port[]> {
  const found = await os.list(ports, { fixed_ips: `subnet_id=${subnetId}` });
  return found.filter(({ fixed_ips }) => fixed_ips.some(({ subnet_id }) => subnet_id === subnetId));
}
