// Keeps etcd and the workloads safe around a restart or a removal. Every step can be repeated.
import {
  cordon,
  drain,
  type KubernetesNode,
  kubernetesWriter,
  uncordon,
} from '../../../lib/clients/kubernetes/index.ts';
import { forgetHostKey, HostKeyRefused, targetDestination } from '../../../lib/clients/ssh/index.ts';
import { type Guard, IchorError, NotYet, type Outage } from '../../../lib/sdk/index.ts';
import {
  eventually,
  findKubeconfig,
  forgetNode,
  inspect,
  nodeNamed,
  nodeTask,
  probe,
  runState,
  unlessNotYet,
  type View,
  viewCluster,
} from './cluster.ts';
import type { Distribution } from './distribution.ts';
import { awaitRegistered, fetchMissing, type Job } from './install.ts';
import { apiUrl, type Kubeconfig, storedKubeconfig } from './kubeconfig.ts';
import type { Params } from './params.ts';
import { checkSkew } from './versions.ts';

const inEtcd = ({ labels }: KubernetesNode): boolean => 'node-role.kubernetes.io/etcd' in labels;

/** Throws NotYet while the cluster cannot spare the server, and an error if waiting cannot help. */
function checkQuorum({ nodes }: View, target: KubernetesNode, kind: Outage['kind']): void {
  if (!inEtcd(target)) return;
  const others = nodes.filter((node) => node !== target && inEtcd(node));
  const down = others.filter(({ ready }) => !ready).map(({ name }) => name);
  if (kind !== 'remove' && !target.ready) return;
  if (target.ready ? down.length > 0 : down.length >= others.length / 2) {
    throw new NotYet(`${down.join(' and ')} must be Ready first`, {
      hint: 'Mend or remove the servers that are down. A run without --allow starts a service that is stopped.',
    });
  }
  if (kind !== 'remove' && others.length === 1) {
    throw new IchorError(`etcd has two members, so it would lose quorum while ${target.name} is down`, {
      hint: 'Add a third server first, or go down to one.',
    });
  }
}

function lastServer(name: string): IchorError {
  return new IchorError(`${name} is the last server, and the cluster's data would go with it`, {
    hint: 'Add another server first. To remove the whole cluster, use "ichor destroy".',
  });
}

/** Waits until the cluster can spare the node, then moves its pods away. Gives whether it was Ready. */
export async function evacuate(job: Job, kubeconfig: Kubeconfig, name: string, kind: Outage['kind']): Promise<boolean> {
  const { ctx, params } = job;
  const spared = (): Promise<View> =>
    eventually(job, `the cluster to be able to spare ${name}`, async () => {
      const view = await viewCluster(job, kubeconfig, name);
      const node = nodeNamed(view, name);
      const isLast = node?.controlPlane && !view.nodes.some((other) => other !== node && other.controlPlane);
      if (isLast && kind === 'remove') throw lastServer(name);
      if (node) checkQuorum(view, node, kind);
      return view;
    });
  const view = await spared();
  const node = nodeNamed(view, name);
  // The pods of the only node have nowhere to go.
  if (!node || view.nodes.length === 1 || !(node.ready || kind === 'remove')) return node?.ready ?? false;
  const api = await kubernetesWriter(ctx, view.access);
  await cordon(api, name, kind);
  try {
    await drain(api, name, { timeoutMs: params.drain_timeout * 1000, leaving: kind === 'remove', dead: !node.ready });
    // The drain may have taken minutes.
    await spared();
  } catch (error) {
    // If this fails too, the next run lifts the cordon.
    await uncordon(api, name).catch(() => undefined);
    throw error;
  }
  return node.ready;
}

/** An upgrade that is refused, or whose download fails, must not find the node already drained. */
async function prepareUpgrade(job: Job, view: View): Promise<void> {
  const { name, version } = job.params;
  const node = nodeNamed(view, name);
  if (!node?.ready || node.kubeletVersion === version || !(await runState(job)).begun.has(name)) return;
  checkSkew(job.params, view.nodes);
  await fetchMissing(job, await probe(job));
}

/** The secrets folder may have been lost. A server that cannot be asked is no proof of a cluster: it may never have booted. */
async function askServers(job: Job): Promise<Kubeconfig | undefined> {
  for (const server of job.params.servers) {
    const found = await probe(job, server).catch((error: unknown) => {
      if (!(error instanceof IchorError)) throw error;
    });
    if (found?.kubeconfig) return findKubeconfig(job, found);
  }
  return undefined;
}

async function before(job: Job, { kind, machine, own }: Outage): Promise<void> {
  const { ctx, params } = job;
  const name = own ? params.name : machine;
  const { servers } = params;
  const kubeconfig = await storedKubeconfig(ctx);
  const access = kubeconfig ?? (await askServers(job));
  if (!access) return;
  const isOnlyServer = servers.length === 1 && servers[0]?.name === name;
  if (isOnlyServer && kind === 'remove') throw lastServer(name);

  const view = await viewCluster(job, access, name).catch(unlessNotYet);
  // A restart may be just what the only server needs, and there is no quorum to lose.
  if (!view && kind !== 'remove' && servers.length === 1) return;
  const node = view && nodeNamed(view, name);
  if (!own && node?.addresses.some((address) => apiUrl(address, access.port) === kubeconfig?.server)) {
    throw new IchorError(`the kubeconfig still points at ${name}`, { hint: 'Run the whole playbook, which moves it.' });
  }
  if (view && own && kind === 'restart') await prepareUpgrade(job, view);
  const wasReady = await evacuate(job, access, name, kind);
  (await runState(job)).down.set(machine, { wasReady, kubeconfig: access, addresses: node?.addresses ?? [] });
  if (kind === 'remove') await forgetNode(job, access, name);
}

/** cloud-init makes new host keys at the first boot after its settings have changed. */
async function inspectRestarted(job: Job): ReturnType<typeof inspect> {
  try {
    return await inspect(job);
  } catch (error) {
    if (!(error instanceof HostKeyRefused)) throw error;
    if (!(await forgetHostKey(job.ctx, await targetDestination(job.ctx)))) throw error;
    job.ctx.warn(`${job.params.name} came back from its restart with a new host key, which is now the known one.`);
    return inspect(job);
  }
}

async function after(job: Job, { kind, machine, own }: Outage): Promise<void> {
  const { ctx, params } = job;
  const guarded = (await runState(job)).down.get(machine);
  if (guarded && kind === 'remove') {
    for (const host of guarded.addresses) await forgetHostKey(ctx, { host });
    // Its kubelet may have registered it again before the machine went.
    return forgetNode(job, guarded.kubeconfig, own ? params.name : machine);
  }
  if (kind !== 'restart') return;
  const { bootId } = await inspectRestarted(job);
  // One that was not Ready before, as without a CNI, cannot be expected to be now.
  if (!guarded?.wasReady) return;
  const { access } = await eventually(job, `${params.name} to be Ready`, async () => {
    const view = await awaitRegistered(job, undefined);
    const node = nodeNamed(view, params.name);
    // A Node stays Ready for a while after its machine went down.
    if (bootId && node?.bootId && node.bootId !== bootId) throw new NotYet('its kubelet has not reported yet');
    if (!node?.ready) throw new NotYet(node?.whyNotReady ?? 'it gives no reason');
    return view;
  });
  await uncordon(await kubernetesWriter(ctx, access), params.name);
}

export function guardOf(distribution: Distribution): Guard<Params> {
  return {
    before: (params, outage, ctx) => before(nodeTask(distribution, params, ctx), outage),
    after: (params, outage, ctx) => after(nodeTask(distribution, params, ctx), outage),
  };
}
