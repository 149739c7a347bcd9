import type { KubernetesNode } from '../../../lib/clients/kubernetes/index.ts';
import { IchorError, NotYet, type Outage } from '../../../lib/sdk/index.ts';
import type { Driver, Etcd, Wording } from '../maintenance/driver.ts';
import { forgetNode, lacksNetwork, type NodeTask, nodeNamed, probe, type View, viewCluster } from './cluster.ts';
import type { Job } from './install.ts';
import type { Kubeconfig } from './kubeconfig.ts';

export const wording: Wording = {
  controlPlane: 'server',
  unhealthy: (names) =>
    new NotYet(`${names.join(' and ')} must be Ready first`, {
      hint: 'Mend or remove the servers that are down. A run without --allow starts a service that is stopped.',
    }),
  lastMember: (name) =>
    new IchorError(`${name} is the last server, and the cluster's data would go with it`, {
      hint: 'Add another server first. To remove the whole cluster, use "ichor destroy".',
    }),
};

const isServer = ({ controlPlane, labels }: KubernetesNode): boolean =>
  controlPlane || 'node-role.kubernetes.io/etcd' in labels;

/** etcd cannot be asked from outside, so a server's Node speaks for its member. */
export const isHealthyServer = (view: View, node: KubernetesNode): boolean =>
  isServer(node) && (node.ready || lacksNetwork(view, node));

export function etcdIn({ params }: NodeTask, view: View, name: string, { own }: Outage): Etcd {
  const servers = view.nodes.filter(isServer);
  const listed = params.servers.map((server) => server.name);
  // A machine that has left the inventory, and has no Node of its name, may be a server under another.
  const isUnknown = !own && !nodeNamed(view, name);
  const isParked = (node: KubernetesNode): boolean =>
    params.servers.some((one) => one.parked && one.name === node.name);
  return {
    members: servers.map((node) => ({
      name: node.name,
      // Its Node stays Ready for a while after it was stopped.
      healthy: isHealthyServer(view, node) && !(isParked(node) && node.cordonNote === 'stop' && node.name !== name),
      parked: isParked(node),
      isTarget: node.name === name || (isUnknown && !listed.includes(node.name) && 'maybe'),
    })),
    awaited: listed.filter((other) => other !== name && !servers.some((node) => node.name === other)),
  };
}

/** Of the other hosts, only the servers can be logged in to. */
async function bootId(job: Job, { name }: KubernetesNode): Promise<string | undefined> {
  const isOwn = name === job.params.name;
  const server = isOwn ? undefined : job.params.servers.find((one) => one.name === name);
  if (!isOwn && !server) return undefined;
  const { units, bootId } = await probe(job, server);
  if (Object.values(units).some(({ active }) => active === 'active')) return bootId;
  throw new NotYet(`${job.distribution.title} is not running on ${name}`);
}

export const nameOf = ({ params }: NodeTask, { own, machine }: Outage): string => (own ? params.name : machine);

export function driverFor(job: Job, kubeconfig: Kubeconfig, outage: Outage): Driver {
  const { ctx, params } = job;
  const name = nameOf(job, outage);
  const access = (): Promise<View> => viewCluster(job, kubeconfig, name);
  return {
    ctx,
    outage,
    name,
    timeout: params.timeout,
    drainTimeout: params.drain_timeout,
    wording,
    nodeNamed: (nodes, wanted) => nodeNamed({ nodes }, wanted),
    members: async () => etcdIn(job, await access(), name, outage),
    access,
    bootId: (node) => bootId(job, node),
    leave: () => forgetNode(job, kubeconfig, name),
  };
}
