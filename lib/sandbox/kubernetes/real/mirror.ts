// The simulated kubelets report to a KubeCluster. This shows their nodes and pods in the real API, and brings back
// what the real API let a client do to them.
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { patchedNode } from '../api.ts';
import type { KubeCluster, KubeNode, Pod } from '../cluster.ts';
import { nodeObject, podObject } from '../objects.ts';
import { type Connection, metadataSchema, pathOf } from './connection.ts';

/** The label of the pods that the mirror keeps. */
export const SIMULATED = 'sandbox/simulated';

const BUDGET = { namespace: 'default', name: 'web' };
const named = z.object({ metadata: metadataSchema });
const nodePath = (name: string): string => pathOf('/api/v1', 'nodes', { name });
const podPath = (pod: { namespace?: string; name: string }): string => pathOf('/api/v1', 'pods', pod);

export class Mirror {
  /** What was last shown at each path. Null stands for what an earlier sandbox left. */
  private shown: Map<string, unknown> | undefined;
  private blocked: boolean | undefined;

  constructor(private readonly api: Connection) {}

  async show(cluster: KubeCluster, evictionsBlocked: boolean): Promise<void> {
    this.shown ??= await this.findShown();
    const { shown } = this;
    const pods = structuredClone(cluster.pods().filter(({ node }) => node !== undefined));
    const nodes = structuredClone(cluster.data.nodes);
    const wanted = new Set<string>();
    const update = async <Item>(path: string, item: Item, write: (item: Item, exists: boolean) => Promise<void>) => {
      wanted.add(path);
      if (isDeepStrictEqual(shown.get(path), item)) return;
      await write(item, shown.has(path));
      shown.set(path, item);
    };
    for (const node of nodes) await update(nodePath(node.kubelet.name), node, (item) => this.showNode(item));
    for (const pod of pods) await update(podPath(pod), pod, (item, exists) => this.showPod(item, exists));
    for (const path of [...shown.keys()].filter((each) => !wanted.has(each))) {
      await this.api.call('DELETE', `${path}?gracePeriodSeconds=0`);
      shown.delete(path);
    }
    if (this.blocked !== evictionsBlocked) await this.showBudget(evictionsBlocked);
    this.blocked = evictionsBlocked;
  }

  /** After a client's write to this path was answered with this status. */
  async reflect(cluster: () => KubeCluster, path: string, status: number): Promise<void> {
    const [, nodeName] = /^\/api\/v1\/nodes\/([^/]+)/.exec(path) ?? [];
    if (nodeName) return this.reflectNode(cluster, nodeName);
    const [own, eviction] = [path.replace(/\/eviction$/, ''), path.endsWith('/eviction')];
    const live = this.shown?.has(own) ? await this.api.get(own, named) : undefined;
    const pod = cluster().data.pods.find((each) => podPath(each) === own);
    if (!pod || !this.shown) return;
    if (!live) this.shown.delete(own);
    if (eviction && status === 429) cluster().refuseEviction(pod);
    if (live && !live.metadata.deletionTimestamp) return;
    if (eviction) cluster().evict(pod);
    else cluster().endPod(pod);
  }

  private async reflectNode(cluster: () => KubeCluster, name: string): Promise<void> {
    const live = await this.api.get(nodePath(name), patchedNode);
    const node = cluster().node(name);
    if (!node) return;
    if (live) cluster().change(node, { ...live.metadata, spec: live.spec });
    else cluster().deleteNode(node);
  }

  private async findShown(): Promise<Map<string, unknown>> {
    const nodes = await this.api.list('/api/v1/nodes', named);
    const pods = await this.api.list(`/api/v1/pods?labelSelector=${SIMULATED}`, named);
    const paths = [
      ...nodes.map(({ metadata }) => nodePath(metadata.name)),
      ...pods.map(({ metadata }) => podPath(metadata)),
    ];
    return new Map(paths.map((path) => [path, null]));
  }

  private async showNode(node: KubeNode): Promise<void> {
    const { metadata, ...rest } = nodeObject(node, 0);
    const { name, labels, annotations } = metadata;
    const object = { ...rest, metadata: { name, labels, annotations } };
    if (await this.api.call('PUT', nodePath(name), object))
      await this.api.call('PUT', `${nodePath(name)}/status`, object);
    else await this.api.call('POST', '/api/v1/nodes', object);
  }

  private async showPod(pod: Pod, exists: boolean): Promise<void> {
    const { metadata: all, status, ...rest } = podObject(pod);
    const { uid, deletionTimestamp, ...metadata } = all;
    if (!exists) {
      const labels = { ...metadata.labels, [SIMULATED]: 'true' };
      await this.api.call('POST', podPath({ ...pod, name: '' }), { ...rest, metadata: { ...metadata, labels } });
      await this.api.call('PATCH', `${podPath(pod)}/status`, { status });
    }
    if (deletionTimestamp) await this.api.call('DELETE', podPath(pod));
  }

  /** A budget that spares no pod, so that it is the real API that refuses the eviction. */
  private async showBudget(blocked: boolean): Promise<void> {
    const path = pathOf('/apis/policy/v1', 'poddisruptionbudgets', BUDGET);
    await this.api.call('DELETE', path);
    if (!blocked) return;
    const budget = { metadata: BUDGET, spec: { maxUnavailable: 0, selector: { matchLabels: { app: 'web' } } } };
    await this.api.put('/apis/policy/v1', 'poddisruptionbudgets', budget);
    const status = { observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1 };
    await this.api.call('PATCH', `${path}/status`, { status });
  }
}
