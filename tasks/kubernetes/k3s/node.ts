// What is set on the Node through the API, since the flags for it only apply at registration.
import { type KubernetesNode, type KubernetesWriter, patchNode } from '../../../lib/clients/kubernetes/index.ts';
import type { Change } from '../../../lib/sdk/index.ts';
import { taintText } from './config.ts';
import type { Params } from './params.ts';

type Taint = KubernetesNode['taints'][number];

const sameTaint = (one: Taint, other: Taint): boolean => one.key === other.key && one.effect === other.effect;

export function nodeChanges(resource: string, { labels, taints }: Params, node: KubernetesNode | undefined): Change[] {
  const labelPairs = Object.entries(labels).map(([key, to]) => ({
    field: `labels.${key}`,
    from: node?.labels[key],
    to: to ?? undefined,
  }));
  const taintPairs = taints.map((taint) => {
    const present = node?.taints.find((one) => sameTaint(one, taint));
    const to = taint.remove ? undefined : taintText(taint);
    return { field: `taints.${taint.key}:${taint.effect}`, from: present && taintText(present), to };
  });
  return [...labelPairs, ...taintPairs]
    .filter(({ from, to }) => from !== to)
    .map((pair) => ({ action: 'update', resource, risk: 'safe', ...pair }));
}

export async function updateNode(api: KubernetesWriter, params: Params, node: KubernetesNode): Promise<void> {
  const fields = nodeChanges('', params, node).map(({ field }) => field?.split('.')[0]);
  if (fields.includes('labels')) await patchNode(api, node.name, { metadata: { labels: params.labels } });
  if (!fields.includes('taints')) return;
  const kept = node.taints.filter((one) => !params.taints.some((taint) => sameTaint(one, taint)));
  const added = params.taints.flatMap(({ remove, ...taint }) => (remove ? [] : [taint]));
  // The list is replaced whole, so the write must fail if a controller has changed it meanwhile.
  const metadata = { resourceVersion: node.resourceVersion };
  await patchNode(api, node.name, { metadata, spec: { taints: [...kept, ...added] } });
}
