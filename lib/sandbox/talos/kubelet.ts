import { isDeepStrictEqual } from 'node:util';
import type { KubeCluster, Kubelet, KubeNode } from '../kubernetes/cluster.ts';
import { isRunning } from './components.ts';
import { minorOf, shareKubernetes, tagOf } from './config.ts';
import { canConnect } from './contact.ts';
import { PORTS } from './firewall.ts';
import { createManifests } from './manifests.ts';
import type { TalosNode, TalosSystem } from './node.ts';

/** Marks a cordon as Talos's own, which it lifts after the next boot. */
const CORDONED = 'talos.dev/cordoned';

/** Without an image in its config, a node runs the newest Kubernetes that it can. */
export const versionOf = (node: TalosNode, image: string | undefined): string =>
  tagOf(image) ?? `v1.${minorOf(node.memory.image.version) + 23}.0`;

export const runsApiServer = (node: TalosNode): boolean =>
  Boolean(node.memory.apiServer) && isRunning(node, 'kube-apiserver');

export const servesKubernetes = (node: TalosNode): boolean => runsApiServer(node) && node.talos.etcd.isHealthy(node);

/** Its Node object, if it has one. */
export function registrationOf(node: TalosNode): { cluster: KubeCluster; object: KubeNode } | undefined {
  const { kubelet } = node.memory;
  const cluster = kubelet && node.talos.platform.kubernetes.cluster(kubelet.cluster);
  const object = kubelet && cluster?.node(kubelet.name);
  return cluster && object && { cluster, object };
}

export function isDrained(node: TalosNode): boolean {
  const { cluster, object } = registrationOf(node) ?? {};
  return Boolean(object?.spec.unschedulable) && cluster?.workloadsOn(node.nodeName).length === 0;
}

/** Talos's own drain, which carries on whatever becomes of an eviction. */
export function drain(node: TalosNode): void {
  const { cluster, object } = registrationOf(node) ?? {};
  if (!cluster || !object) return;
  if (!object.spec.unschedulable) {
    const annotations = { ...object.annotations, [CORDONED]: 'true' };
    cluster.change(object, { annotations, spec: { ...object.spec, unschedulable: true } });
  }
  for (const pod of cluster.workloadsOn(node.nodeName)) cluster.evict(pod);
}

function report(node: TalosNode, cluster: KubeCluster): Kubelet {
  const { settings, memory, machine } = node;
  return {
    name: node.nodeName,
    guest: machine.hardware.name,
    address: node.kubeletAddress,
    version: versionOf(node, settings.machine.kubelet.image),
    osImage: `Talos (${memory.image.version})`,
    bootId: memory.bootId,
    uuid: machine.hardware.uuid,
    controlPlane: node.isControlPlane,
    ready: Boolean(cluster.data.cni) && Boolean(memory.kubelet?.settled),
  };
}

const instanceOf = ({ memory }: TalosNode): string | undefined => memory.components?.kubelet?.instance?.id;

function start(node: TalosNode, id: string): void {
  const { kubernetes, core } = node.talos.platform;
  const cluster = kubernetes.cluster(id);
  const { allowSchedulingOnControlPlanes, allowSchedulingOnMasters } = node.settings.cluster;
  const isTainted = node.isControlPlane && !allowSchedulingOnControlPlanes && !allowSchedulingOnMasters;
  const { kubelet: before } = node.memory;
  const settled = before?.cluster === id && before.name === node.nodeName && before.settled;
  node.remember({ kubelet: { cluster: id, name: node.nodeName, settled, instance: instanceOf(node) } });
  cluster.register(
    report(node, cluster),
    isTainted ? [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }] : [],
  );
  node.begin('kubeletSettled', core.timing.ms('nodeReady'));
  const object = cluster.node(node.nodeName);
  if (!object?.annotations[CORDONED]) return;
  const { [CORDONED]: _, ...annotations } = object.annotations;
  cluster.change(object, { annotations, spec: { ...object.spec, unschedulable: undefined } });
}

/** A control plane creates the manifests that are missing, and never deletes one. */
function createCni(server: TalosNode): void {
  const { etcd, platform } = server.talos;
  const cluster = platform.kubernetes.cluster(etcd.membershipOf(server)?.cluster.id ?? '');
  if (cluster.data.cni || server.settings.cluster.network.cni.name === 'none') return;
  cluster.data.cni = true;
  cluster.commit();
}

/** Talos keeps a Node's labels and annotations to its config, and notes which of them are its own. */
function decorate(node: TalosNode): void {
  const { cluster, object } = registrationOf(node) ?? {};
  if (!cluster || !object) return;
  const given = { labels: node.settings.machine.nodeLabels, annotations: node.settings.machine.nodeAnnotations };
  const wanted = { labels: { ...object.labels }, annotations: { ...object.annotations } };
  for (const part of ['labels', 'annotations'] as const) {
    const note = `talos.dev/owned-${part}`;
    for (const key of JSON.parse(object.annotations[note] ?? '[]')) delete wanted[part][key];
    for (const [key, value] of Object.entries(given[part])) wanted[part][key] = String(value);
    wanted.annotations[note] = JSON.stringify(Object.keys(given[part]));
    if (wanted.annotations[note] === '[]') delete wanted.annotations[note];
  }
  const { labels, annotations } = object;
  if (!isDeepStrictEqual(wanted, { labels, annotations })) cluster.change(object, wanted);
}

/** Registers kubelets with an API server that answers, and passes on their reports. */
export function runKubelets(talos: TalosSystem, running: TalosNode[]): void {
  const { etcd, platform } = talos;
  const servers = running.filter(servesKubernetes);
  for (const server of servers) {
    createCni(server);
    createManifests(server);
  }
  const nodes = running.filter((node) => isRunning(node, 'kubelet') && !node.memory.isolated);
  for (const node of nodes) {
    const { kubelet } = node.memory;
    const hasRegistered = kubelet?.name === node.nodeName && kubelet.instance === instanceOf(node);
    if (hasRegistered && etcd.clusters.has(kubelet.cluster)) continue;
    const own = etcd.membershipOf(node)?.cluster.id;
    const reachable = servers
      .filter(({ settings }) => shareKubernetes(settings, node.settings))
      .filter((server) => canConnect(node, server, PORTS.apiServer))
      .map((server) => etcd.membershipOf(server)?.cluster.id);
    const id = reachable.find((each) => own === undefined || each === own);
    if (id) start(node, id);
  }
  if (servers.length > 0) nodes.forEach(decorate);
  for (const id of etcd.clusters.keys()) {
    const cluster = platform.kubernetes.cluster(id);
    cluster.hear(nodes.filter(({ memory }) => memory.kubelet?.cluster === id).map((node) => report(node, cluster)));
  }
}
