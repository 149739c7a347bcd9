import {
  cordon,
  drain,
  type KubernetesAccess,
  type KubernetesNode,
  kubernetesWriter,
  uncordon,
} from '../../../lib/clients/kubernetes/index.ts';
import type { TalosApi } from '../../../lib/clients/talos/index.ts';
import { NotYet } from '../../../lib/sdk/index.ts';
import { accessThrough, nodeNamed, nodesOf, requireReadyNode, requireReadyStatus } from '../cluster/kubernetes.ts';
import { eventually } from '../cluster/reach.ts';
import type { Situation } from './situation.ts';
import { awaitCommand, pause } from './user-wait.ts';

export interface Workloads {
  access: KubernetesAccess;
  nodes: KubernetesNode[];
}

export function seeWorkloads({ ctx, talos, params, controlPlanes }: Situation): Promise<Workloads> {
  return eventually(ctx, 'the Kubernetes API', params.timeout, async () => {
    const access = await accessThrough(talos, controlPlanes);
    return { access, nodes: await nodesOf(ctx, access) };
  });
}

/** Waits until a node is Ready after its restart, lets pods back on it, and makes the user's own wait. */
export async function welcomeBack(situation: Situation, name: string, locate: () => Promise<TalosApi>): Promise<void> {
  const { ctx, talos, params, controlPlanes } = situation;
  const { access, node } = await eventually(ctx, `${name} to be Ready`, params.timeout, async () => {
    const machine = await locate();
    requireReadyStatus(name, await machine.status());
    const access = await accessThrough(talos, controlPlanes);
    const node = nodeNamed(await nodesOf(ctx, access), name);
    requireReadyNode(name, node);
    // A Node stays Ready for a while after its machine went down.
    if (node.bootId && node.bootId !== (await machine.bootId())) throw new NotYet('its kubelet has not reported yet');
    return { access, node };
  });
  const api = await kubernetesWriter(ctx, access);
  await eventually(ctx, `${name} to be uncordoned`, params.timeout, () => uncordon(api, node.name));
  await pause(ctx, params.between_nodes);
  await awaitCommand(ctx, params.between_nodes, access.kubeconfig);
}

/** Cordons and drains the node. If that fails, it is given back its pods. */
export async function evacuate(
  situation: Situation,
  { access }: Workloads,
  name: string,
  dead: boolean,
): Promise<void> {
  const { ctx, params, outage } = situation;
  const api = await kubernetesWriter(ctx, access);
  await eventually(ctx, `${name} to be cordoned`, params.timeout, () => cordon(api, name, outage.kind));
  try {
    await drain(api, name, { timeoutMs: params.drain_timeout * 1000, leaving: outage.kind === 'remove', dead });
  } catch (error) {
    // If this fails too, the next run lifts the cordon.
    await uncordon(api, name).catch(() => undefined);
    throw error;
  }
}
