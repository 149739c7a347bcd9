// Which nodes can talk to each other, and to the controller, as far as their own routes and firewalls decide.
import { passesFilter } from '../guests/packet-filter.ts';
import { withoutPrefix } from '../guests/system.ts';
import { shareKubernetes } from './config.ts';
import { admits, PORTS } from './firewall.ts';
import { routingOf } from './links.ts';
import type { TalosNode } from './node.ts';
import { controllerFor, leadsTo } from './routes.ts';

const routesTo = (node: TalosNode, address: string): boolean =>
  leadsTo(routingOf(node.links, node.addresses, node.memory.image.platform, node.config), address);

/** A connection needs a route each way, also once it is open. */
const areRouted = (a: TalosNode, b: TalosNode): boolean => routesTo(a, b.address) && routesTo(b, a.address);

export function canConnect(from: TalosNode, to: TalosNode, port: number): boolean {
  if (from === to) return true;
  const { address } = from;
  return areRouted(from, to) && passesFilter(to.machine.hardware, address, port) && admits(to.config, address, port);
}

function controllerAt({ addresses }: TalosNode, address: string): string {
  return controllerFor((addresses.find(({ cidr }) => withoutPrefix(cidr) === address) ?? addresses[0])?.cidr ?? '');
}

/** For a connection of the controller's to `address`, which may be a VIP or lead to the node by NAT. */
export const answersController = (node: TalosNode, address: string): boolean =>
  routesTo(node, controllerAt(node, address));

/** For a new one. */
export function admitsController(node: TalosNode, port: number, address = node.address): boolean {
  return answersController(node, address) && admits(node.config, controllerAt(node, address), port);
}

/** Whether each takes the certificate of the other's Talos API. */
export const trustEachOther = (one: TalosNode, other: TalosNode): boolean =>
  one.trusted.includes(other.issuer?.cert ?? '') && other.trusted.includes(one.issuer?.cert ?? '');

/** A firewall cuts no stream between two members of etcd that is already open. It shows when either restarts. */
function keepEtcdStreams(node: TalosNode, peers: TalosNode[]): boolean {
  const { etcdStreams: before = [], bootId } = node.memory;
  const isOpen = (peer: TalosNode): boolean =>
    before.includes(peer.memory.bootId) || peer.memory.etcdStreams?.includes(bootId)
      ? areRouted(node, peer)
      : canConnect(node, peer, PORTS.etcdPeers) && canConnect(peer, node, PORTS.etcdPeers);
  const etcdStreams = peers.filter(isOpen).map(({ memory }) => memory.bootId);
  if (`${etcdStreams}` !== `${before}`) node.remember({ etcdStreams });
  return etcdStreams.length > 0;
}

/** Notes which of these running nodes are cut off from all the control planes of their cluster. */
export function judgeContact(nodes: TalosNode[]): void {
  const controlPlanes = nodes.filter(({ isControlPlane }) => isControlPlane);
  for (const node of nodes) {
    const { etcd } = node.talos;
    const servers = controlPlanes.filter(
      (peer) => peer !== node && peer.settings.cluster.id === node.settings.cluster.id,
    );
    const cluster = etcd.runsOn(node) && etcd.membershipOf(node)?.cluster;
    const members = servers.filter((peer) => etcd.runsOn(peer) && etcd.membershipOf(peer)?.cluster === cluster);
    const isolated =
      members.length > 0
        ? !keepEtcdStreams(node, members)
        : servers.length > 0 &&
          !servers.some((peer) => areRouted(node, peer) && shareKubernetes(node.settings, peer.settings));
    if (isolated !== Boolean(node.memory.isolated)) node.remember({ isolated });
  }
}
