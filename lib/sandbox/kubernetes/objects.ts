// The sandbox's nodes and pods as the Kubernetes API shows them.
import { isReady, type KubeNode, type Pod } from './cluster.ts';

function readyCondition({ silent, kubelet }: KubeNode): object {
  if (silent)
    return { status: 'Unknown', reason: 'NodeStatusUnknown', message: 'Kubelet stopped posting node status.' };
  if (kubelet.ready) return { status: 'True', reason: 'KubeletReady', message: 'kubelet is posting ready status' };
  const message = 'container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady';
  return { status: 'False', reason: 'KubeletNotReady', message };
}

export function nodeObject(node: KubeNode, revision: number) {
  const { kubelet, uid, labels, annotations, spec } = node;
  const { name } = kubelet;
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, uid, resourceVersion: `${revision}`, creationTimestamp: node.createdAt, labels, annotations },
    spec,
    status: {
      addresses: [
        { type: 'InternalIP', address: kubelet.address },
        { type: 'Hostname', address: name },
      ],
      conditions: [
        { type: 'MemoryPressure', status: node.silent ? 'Unknown' : 'False' },
        { type: 'Ready', ...readyCondition(node) },
      ],
      nodeInfo: {
        kubeletVersion: kubelet.version,
        osImage: kubelet.osImage,
        bootID: kubelet.bootId,
        systemUUID: kubelet.uuid,
        operatingSystem: 'linux',
        architecture: 'amd64',
      },
    },
  };
}

/** What `kubectl get nodes` prints. */
export function nodeTable(nodes: KubeNode[]): object {
  const rows = nodes.map((node) => {
    const { name, controlPlane, version } = node.kubelet;
    const status = (isReady(node) ? 'Ready' : 'NotReady') + (node.spec.unschedulable ? ',SchedulingDisabled' : '');
    return { cells: [name, status, controlPlane ? 'control-plane' : '<none>', version], object: nodeObject(node, 0) };
  });
  const columnDefinitions = ['Name', 'Status', 'Roles', 'Version'].map((name) => ({ name, type: 'string' }));
  return { kind: 'Table', apiVersion: 'meta.k8s.io/v1', columnDefinitions, rows };
}

export function podObject({ namespace, name, uid, owner, node, endsAt }: Pod) {
  const isMirror = owner.kind === 'Node';
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      namespace,
      name,
      uid,
      labels: { app: isMirror ? 'kube-apiserver' : owner.name },
      ownerReferences: [{ apiVersion: isMirror ? 'v1' : 'apps/v1', ...owner, uid: owner.name, controller: true }],
      ...(isMirror && { annotations: { 'kubernetes.io/config.mirror': uid } }),
      ...(endsAt !== undefined && { deletionTimestamp: new Date(endsAt).toISOString().replace(/\.\d+/, '') }),
    },
    spec: { nodeName: node, containers: [{ name: 'main', image: 'simulated' }] },
    status: { phase: node ? 'Running' : 'Pending', conditions: [{ type: 'Ready', status: node ? 'True' : 'False' }] },
  };
}

const resource = (name: string, kind: string, verbs: string[], more: object = {}) => ({
  name,
  singularName: '',
  kind,
  namespaced: kind !== 'Node',
  verbs,
  ...more,
});
const group = (name: string) => {
  const version = { groupVersion: `${name}/v1`, version: 'v1' };
  return { name, versions: [version], preferredVersion: version };
};

/** What kubectl asks before anything else. */
export const DISCOVERY: Record<string, object> = {
  '/api': { kind: 'APIVersions', versions: ['v1'] },
  '/apis': { kind: 'APIGroupList', apiVersion: 'v1', groups: [group('apps')] },
  '/api/v1': {
    kind: 'APIResourceList',
    groupVersion: 'v1',
    resources: [
      resource('nodes', 'Node', ['get', 'list', 'patch', 'delete'], { singularName: 'node', shortNames: ['no'] }),
      resource('pods', 'Pod', ['get', 'list', 'delete'], { singularName: 'pod', shortNames: ['po'] }),
      resource('pods/eviction', 'Eviction', ['create'], { group: 'policy', version: 'v1' }),
    ],
  },
  '/apis/apps/v1': {
    kind: 'APIResourceList',
    groupVersion: 'apps/v1',
    resources: [resource('daemonsets', 'DaemonSet', ['get'])],
  },
  '/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy': {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { namespace: 'kube-system', name: 'kube-proxy' },
  },
};
