// The objects that a control plane's config puts into Kubernetes.
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import type { KubeCluster } from '../kubernetes/cluster.ts';
import type { MachineConfig } from './config.ts';
import type { TalosNode } from './node.ts';

const objectSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }),
});
type KubeObject = z.output<typeof objectSchema>;

const CLUSTER_WIDE = /^(Namespace|Cluster\w+|CustomResourceDefinition|StorageClass)$/;

const workload = (kind: string, name: string): KubeObject[] => [
  { apiVersion: 'apps/v1', kind, metadata: { name, namespace: 'kube-system' } },
];

const rendered = new WeakMap<MachineConfig, Record<string, KubeObject[]>>();

/** By the id of their resource. What a URL holds is not fetched. */
export function manifestsOf(config: MachineConfig): Record<string, KubeObject[]> {
  const { network, proxy, coreDNS, inlineManifests } = config.cluster;
  const objectsIn = (text: string): KubeObject[] =>
    parseAllDocuments(text).flatMap((one) => (one.errors[0] ? [] : (objectSchema.safeParse(one.toJS()).data ?? [])));
  const manifests = rendered.get(config) ?? {
    ...((network.cni.name ?? 'flannel') === 'flannel' && { '05-flannel': workload('DaemonSet', 'kube-flannel') }),
    ...(!proxy.disabled && { '10-kube-proxy': workload('DaemonSet', 'kube-proxy') }),
    ...(!coreDNS.disabled && { '11-core-dns': workload('Deployment', 'coredns') }),
    ...Object.fromEntries(inlineManifests.map(({ name, contents }) => [`99-${name}`, objectsIn(contents)])),
  };
  rendered.set(config, manifests);
  return manifests;
}

/** As the inventory names it. */
function keyOf({ apiVersion, kind, metadata: { name, namespace = 'default' } }: KubeObject): string {
  const group = apiVersion.replace(/\/?v\d\w*$/, '');
  const written = group === 'rbac.authorization.k8s.io' ? name.replaceAll(':', '__') : name;
  return [CLUSTER_WIDE.test(kind) ? '' : namespace, written, group, kind].join('_');
}

function objectsOf({ settings }: TalosNode): Record<string, KubeObject> {
  return Object.fromEntries(
    Object.values(manifestsOf(settings))
      .flat()
      .map((object) => [keyOf(object), object]),
  );
}

const clusterOf = (server: TalosNode): KubeCluster =>
  server.talos.platform.kubernetes.cluster(server.talos.etcd.membershipOf(server)?.cluster.id ?? '');

/** A control plane creates what is missing, and updates or deletes nothing. From 1.13 on it keeps an inventory. */
export function createManifests(server: TalosNode): void {
  const cluster = clusterOf(server);
  const { manifests = {}, inventory = [] } = cluster.data;
  const objects = objectsOf(server);
  const keepsInventory = server.minor >= 13;
  if (Object.keys(objects).every((key) => key in manifests && (!keepsInventory || inventory.includes(key)))) return;
  cluster.data.manifests = { ...objects, ...manifests };
  if (keepsInventory) cluster.data.inventory = [...new Set([...inventory, ...Object.keys(objects)])];
  cluster.commit();
}

/** The last step of `upgrade-k8s`. */
export function syncManifests(server: TalosNode, prunes: boolean): void {
  const cluster = clusterOf(server);
  const { manifests, inventory } = cluster.data;
  const objects = objectsOf(server);
  const gone = prunes ? (inventory ?? []).filter((key) => !(key in objects)) : [];
  for (const object of gone) server.record('manifest-deleted', { object });
  const all = Object.entries({ ...manifests, ...objects });
  cluster.data.manifests = Object.fromEntries(all.filter(([key]) => !gone.includes(key)));
  cluster.data.inventory = inventory?.filter((key) => !gone.includes(key));
  cluster.commit();
}
