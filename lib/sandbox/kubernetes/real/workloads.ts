// No container runs. This reports of workloads what Kubernetes's controllers would, so that waits for them end.
import * as z from 'zod';
import { isReady, type KubeCluster } from '../cluster.ts';
import { type Connection, metadataSchema, pathOf } from './connection.ts';

const containerSchema = z.looseObject({
  image: z.string(),
  ports: z.array(z.looseObject({ hostPort: z.int().optional() })).optional(),
  env: z.array(z.looseObject({ name: z.string(), value: z.string().optional() })).optional(),
});

const workloadSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    replicas: z.int().default(1),
    selector: z.unknown(),
    template: z.looseObject({
      spec: z.looseObject({ hostNetwork: z.boolean().optional(), containers: z.array(containerSchema) }),
    }),
  }),
  status: z.object({ observedGeneration: z.int().optional(), succeeded: z.int().optional() }).default({}),
});
export type Workload = z.output<typeof workloadSchema>;

const NETWORK_PLUGIN = /cilium|calico|flannel|kube-router|antrea/;
const NO_SUCH_IMAGE = /:missing$/;
const APPS = '/apis/apps/v1';

const isTrue = (type: string, reason: string): object => ({ type, status: 'True', reason });

interface Kind {
  kind: string;
  base: string;
  plural: string;
  status(count: number): object;
}

const replicated = (count: number): object => ({
  replicas: count,
  updatedReplicas: count,
  readyReplicas: count,
  availableReplicas: count,
});

const KINDS: Kind[] = [
  {
    kind: 'DaemonSet',
    base: APPS,
    plural: 'daemonsets',
    status: (count) => ({
      desiredNumberScheduled: count,
      currentNumberScheduled: count,
      updatedNumberScheduled: count,
      numberReady: count,
      numberAvailable: count,
    }),
  },
  {
    kind: 'Deployment',
    base: APPS,
    plural: 'deployments',
    status: (count) => ({
      ...replicated(count),
      conditions: [isTrue('Available', 'MinimumReplicasAvailable'), isTrue('Progressing', 'NewReplicaSetAvailable')],
    }),
  },
  {
    kind: 'StatefulSet',
    base: APPS,
    plural: 'statefulsets',
    status: (count) => ({ ...replicated(count), currentReplicas: count }),
  },
  {
    kind: 'Job',
    base: '/apis/batch/v1',
    plural: 'jobs',
    status: () => {
      const now = new Date().toISOString().replace(/\.\d+/, '');
      const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => isTrue(type, 'CompletionsReached'));
      return { succeeded: 1, startTime: now, completionTime: now, conditions };
    },
  },
];

function obstacleOf({ spec }: Workload, cluster: KubeCluster): string | undefined {
  const { containers, hostNetwork } = spec.template.spec;
  const missing = containers.find(({ image }) => NO_SUCH_IMAGE.test(image));
  if (missing) return `Failed to pull image "${missing.image}": not found`;
  if (hostNetwork || cluster.data.nodes.some(isReady)) return undefined;
  return `0/${cluster.data.nodes.length} nodes are available: they have the untolerated taint node.kubernetes.io/not-ready`;
}

async function warn(api: Connection, kind: string, { metadata }: Workload, message: string): Promise<void> {
  const { name, namespace, uid, generation } = metadata;
  const event = {
    metadata: { namespace, name: `${uid}.${generation}` },
    type: 'Warning',
    message,
    involvedObject: { kind, namespace, name },
  };
  await api.put('/api/v1', 'events', event);
}

/** Helm 3 judges a Deployment by the ReplicaSet that has its template. */
async function replaceReplicaSet(api: Connection, { metadata, spec }: Workload): Promise<void> {
  const { name, namespace, uid } = metadata;
  const path = pathOf(APPS, 'replicasets', metadata);
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid, controller: true }];
  const { labels } = z.object({ labels: z.unknown() }).parse(spec.template.metadata);
  const replicaSet = { metadata: { name, namespace, labels, ownerReferences }, spec };
  await api.call('DELETE', path);
  await api.put(APPS, 'replicasets', replicaSet);
  const { replicas } = spec;
  const status = { observedGeneration: 1, replicas, readyReplicas: replicas, availableReplicas: replicas };
  await api.call('PATCH', `${path}/status`, { status });
}

/** Rolls out all that can run, and gives that. A network plugin among it makes the nodes Ready. */
export async function runWorkloads(
  api: Connection,
  cluster: () => KubeCluster,
  installCni: () => void,
): Promise<Workload[]> {
  const running: Workload[] = [];
  for (const { kind, base, plural, status } of KINDS) {
    for (const workload of await api.list(`${base}/${plural}`, workloadSchema)) {
      const { metadata, spec } = workload;
      const { observedGeneration, succeeded } = workload.status;
      const isCurrent = kind === 'Job' ? succeeded !== undefined : observedGeneration === metadata.generation;
      const obstacle = isCurrent ? undefined : obstacleOf(workload, cluster());
      if (obstacle) await warn(api, kind, workload, obstacle);
      else running.push(workload);
      if (obstacle || isCurrent) continue;
      if (kind === 'DaemonSet' && NETWORK_PLUGIN.test(metadata.name)) installCni();
      if (kind === 'Deployment') await replaceReplicaSet(api, workload);
      const count = kind === 'DaemonSet' ? cluster().data.nodes.length : spec.replicas;
      const seen = kind === 'Job' ? {} : { observedGeneration: metadata.generation };
      await api.call('PATCH', `${pathOf(base, plural, metadata)}/status`, { status: { ...status(count), ...seen } });
    }
  }
  return running;
}
