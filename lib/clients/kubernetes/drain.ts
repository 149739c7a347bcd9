import * as z from 'zod';
import { NotYet } from '../../sdk/index.ts';
import { KubernetesError, type KubernetesWriter } from './api.ts';

const podSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    deletionTimestamp: z.string().nullish(),
    annotations: z.record(z.string(), z.string()).default({}),
    ownerReferences: z.array(z.object({ kind: z.string() })).default([]),
  }),
  status: z.object({ phase: z.string().optional() }).default({}),
});
type Pod = z.output<typeof podSchema>;

export interface DrainOptions {
  timeoutMs: number;
  /** The node is leaving for good, so even pods that nothing would make again must go. */
  leaving?: boolean;
  /** The node is dead, so no kubelet will confirm that its pods have ended. */
  dead?: boolean;
}

const nameOf = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;

function mustMove({ metadata, status }: Pod, { leaving, dead }: DrainOptions): boolean {
  if (status.phase === 'Succeeded' || status.phase === 'Failed' || (dead && metadata.deletionTimestamp)) return false;
  if ('kubernetes.io/config.mirror' in metadata.annotations) return false;
  if (metadata.ownerReferences.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node')) return false;
  // Evicting a pod that has no controller loses it, while a restart of its node does not.
  return leaving === true || metadata.ownerReferences.length > 0;
}

/** Gives why the eviction is refused for now, if it is. */
async function evict(api: KubernetesWriter, pod: Pod): Promise<string | undefined> {
  const { name, namespace } = pod.metadata;
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(name)}/eviction`;
  try {
    await api.write('POST', path, {
      data: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } },
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof KubernetesError) || ![404, 429].includes(error.status)) throw error;
    return error.status === 404 ? undefined : `the eviction of ${nameOf(pod)} is blocked by its disruption budget`;
  }
}

/** Evicts a cordoned node's pods, honouring disruption budgets, and waits until they have gone. */
export async function drain(api: KubernetesWriter, node: string, options: DrainOptions): Promise<void> {
  const path = `/api/v1/pods?fieldSelector=${encodeURIComponent(`spec.nodeName=${node}`)}`;
  const attempt = async (): Promise<void> => {
    const all = (await api.get(path, z.object({ items: z.array(podSchema) })))?.items ?? [];
    const pods = all.filter((pod) => mustMove(pod, options));
    const refusals = await Promise.all(
      pods.filter((pod) => !pod.metadata.deletionTimestamp).map((pod) => evict(api, pod)),
    );
    const refusal = refusals.find((reason) => reason !== undefined);
    if (pods.length > 0) throw new NotYet(refusal ?? `still ending: ${pods.slice(0, 3).map(nameOf).join(', ')}`);
  };
  await api.ctx.waitFor(`${node} to drain`, attempt, {
    timeoutMs: options.timeoutMs,
    maxIntervalMs: 3000,
    hint: 'Let the pod move (see "kubectl get pdb -A"), then run again.',
  });
}
