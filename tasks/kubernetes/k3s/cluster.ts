// The cluster as a whole: its API, and what its servers hold.
import pLimit from 'p-limit';
import { readHost } from '../../../lib/clients/host/index.ts';
import {
  type KubernetesAccess,
  type KubernetesNode,
  kubernetesReader,
  listNodes,
} from '../../../lib/clients/kubernetes/index.ts';
import { LoginRefused } from '../../../lib/clients/ssh/index.ts';
import { IchorError, NotYet, type ReadContext, type WriteContext } from '../../../lib/sdk/index.ts';
import { clusterState } from '../maintenance/cluster-state.ts';
import { deleteItsNode } from '../maintenance/drain.ts';
import type { Distribution } from './distribution.ts';
import { type Installation, type Layout, survey } from './host.ts';
import { apiUrl, type Kubeconfig, readKubeconfig, storedKubeconfig } from './kubeconfig.ts';
import type { Params, Server } from './params.ts';

/** One host's task. */
export interface NodeTask<Context extends ReadContext = ReadContext> extends Layout {
  ctx: Context;
  params: Params;
}

export function nodeTask<Context extends ReadContext>(
  distribution: Distribution,
  params: Params,
  ctx: Context,
): NodeTask<Context> {
  return { distribution, root: params.root, params, ctx };
}

/** What the hosts of one cluster and run tell each other. */
export function runState({ ctx, distribution }: NodeTask) {
  return clusterState(ctx, `${distribution.name} run state`, () => ({
    /** Servers join and leave singly, since etcd takes one change of members at a time. */
    inTurn: pLimit(1),
    failed: new Set<string>(),
    /** The hosts whose own task has begun, so that a restart of theirs is its doing. */
    begun: new Set<string>(),
    /** The machines that are down under guard, as they were before. */
    down: new Map<string, { wasUp: boolean; addresses: string[]; kubeconfig: Kubeconfig }>(),
  }));
}

/** One read for the hosts of this cluster. */
async function cached<T>({ ctx, distribution }: NodeTask, key: string, load: () => Promise<T>): Promise<T> {
  return ctx.cached(`${distribution.name} ${(await ctx.cluster()).name} ${key}`, load);
}

export async function hostsInPlay(ctx: ReadContext): Promise<unknown[]> {
  const hosts = await ctx.vars.get('ansible_play_batch');
  return Array.isArray(hosts) ? hosts : [];
}

export function eventually<T>({ ctx, params }: NodeTask, what: string, attempt: () => Promise<T>, hint?: string) {
  return ctx.waitFor(what, attempt, { timeoutMs: params.timeout * 1000, hint });
}

export function unlessNotYet(error: unknown): undefined {
  if (error instanceof NotYet) return undefined;
  throw error;
}

const LOGIN_GRACE_MS = 30_000;

/** Surveys this host, or a server with this host's login. Throws NotYet if it does not answer. */
export async function probe(task: NodeTask, server?: Server): Promise<Installation> {
  if (server && !server.address) throw new NotYet(`the server ${server.name} has no address yet`);
  const sibling = server?.address
    ? { name: server.name, host: server.address, machineId: server.machineId }
    : undefined;
  const { ctx } = task;
  try {
    return await survey(ctx, await readHost(ctx, { become: true, sibling }), task);
  } catch (error) {
    // cloud-init installs a new key or user at the next start.
    const awaited = ['ssh key', `restart of ${(server ?? task.params).name}`];
    const mayChange = ctx.check && awaited.some((name) => ctx.planned.has(name));
    throw error instanceof LoginRefused && mayChange ? new NotYet(error.message, { hint: error.hint }) : error;
  }
}

/** Like `probe`, but outside a dry run it waits for the machine to boot. */
export async function inspect(task: NodeTask, server?: Server): Promise<Installation> {
  const { ctx, params } = task;
  if (ctx.check || ctx.removing || (server && !server.address)) return probe(task, server);
  let giveUpAt: number | undefined;
  const attempt = (): Promise<Installation> =>
    probe(task, server).catch((error: unknown) => {
      if (!(error instanceof LoginRefused)) throw error;
      // On a first boot, sshd may answer before cloud-init has installed the keys.
      giveUpAt ??= performance.now() + Math.min(LOGIN_GRACE_MS, params.timeout * 500);
      throw performance.now() > giveUpAt ? error : new NotYet(error.message, { hint: error.hint });
    });
  const hint = 'Look at its console, and check its address, bridge and VLAN. The next run carries on from here.';
  return eventually(task, `SSH on ${server?.name ?? params.name}`, attempt, hint);
}

const parkedLast = (a: Server, b: Server): number => Number(a.parked ?? false) - Number(b.parked ?? false);

/** The first other server that holds a datastore. One that cannot be asked might, so that is an error. */
export async function findHolder(task: NodeTask): Promise<(Installation & { name: string }) | undefined> {
  const { params } = task;
  for (const server of params.servers
    .filter(({ name, mayExist }) => mayExist && name !== params.name)
    .toSorted(parkedLast)) {
    const found = await cached(task, `survey ${server.name}`, () => inspect(task, server));
    if (found.hasDatastore) return { ...found, name: server.name };
  }
  return undefined;
}

/** The stored kubeconfig, or else a server's own. */
export async function findKubeconfig(task: NodeTask, own?: Installation): Promise<Kubeconfig | undefined> {
  const stored = own?.kubeconfig === undefined ? await storedKubeconfig(task.ctx) : undefined;
  if (stored) return stored;
  const text = own?.kubeconfig ?? (await findHolder(task))?.kubeconfig;
  return text === undefined ? undefined : readKubeconfig(task.ctx, text, "a server's kubeconfig");
}

export interface View {
  access: KubernetesAccess;
  /** The server that answered, or undefined if it was the load balancer. */
  via: Server | undefined;
  nodes: KubernetesNode[];
}

/** Asks the servers in turn, and `last` only when no other answers. */
export async function viewCluster(task: NodeTask, kubeconfig: Kubeconfig, last?: string): Promise<View> {
  const { ctx, params } = task;
  const servers = params.servers.toSorted((a, b) => Number(a.name === last) - Number(b.name === last));
  const ways = [
    ...servers.map((via) => ({ via, address: via.address })),
    { via: undefined, address: params.api_address },
  ];
  let silence: unknown = new NotYet('no server has an address yet');
  for (const { via, address } of ways) {
    if (!address) continue;
    const access = { kubeconfig: kubeconfig.text, server: apiUrl(address, kubeconfig.port) };
    try {
      const nodes = await cached(task, `nodes ${access.server}`, async () => {
        const api = await kubernetesReader(ctx, access);
        await api.requireReady();
        return listNodes(api);
      });
      return { access, via, nodes };
    } catch (error) {
      if (!(error instanceof IchorError)) throw error;
      // A server that was rebuilt may answer with another cluster's certificate, while the rest are well.
      if (silence instanceof NotYet) silence = error;
    }
  }
  throw silence;
}

export const API_HINT = 'Check that a server is running, and that its port 6443 is open.';

/** Throws NotYet unless the API answers. */
export async function requireView(task: NodeTask, own: Installation): Promise<View> {
  const kubeconfig = await findKubeconfig(task, own);
  if (!kubeconfig) throw new NotYet('no server has written its kubeconfig');
  return viewCluster(task, kubeconfig);
}

export function nodeNamed({ nodes }: { nodes: readonly KubernetesNode[] }, name: string): KubernetesNode | undefined {
  return nodes.find((node) => node.name === name);
}

const NO_NETWORK = /NetworkPluginNotReady|cni plugin not initialized/;

/** Whether its kubelet reports, and lacks only a CNI that no Node has yet. */
export function lacksNetwork({ nodes }: View, node: KubernetesNode): boolean {
  return NO_NETWORK.test(node.whyNotReady ?? '') && !nodes.some(({ ready }) => ready);
}

/** Deletes a Node and waits until it has gone, by when a server has been taken out of etcd. */
export function forgetNode(task: NodeTask<WriteContext>, kubeconfig: Kubeconfig, name: string): Promise<void> {
  return deleteItsNode({
    ctx: task.ctx,
    name,
    timeout: task.params.timeout,
    access: () => viewCluster(task, kubeconfig, name),
    nodeNamed: (nodes) => nodeNamed({ nodes }, name),
  });
}
