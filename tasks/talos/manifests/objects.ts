// Which objects have left a cluster's manifests. From Talos 1.13 on, `upgrade-k8s` deletes those.
import * as z from 'zod';
import { type KubernetesAccess, kubernetesReader } from '../../../lib/clients/kubernetes/index.ts';
import { type MachineConfig, parseDocuments, type TalosApi } from '../../../lib/clients/talos/index.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';

const INVENTORY = '/api/v1/namespaces/kube-system/configmaps/talos-bootstrap-manifests-inventory';
const inventorySchema = z.object({ data: z.record(z.string(), z.unknown()).nullish() });

const objectSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.coerce.string(), namespace: z.coerce.string().nullish() }),
});

/** The keys that the inventory may have for each. Only the cluster knows whether a kind has namespaces. */
function keysOf(objects: readonly unknown[]): string[] {
  return objects
    .flatMap((object) => objectSchema.safeParse(object).data ?? [])
    .flatMap(({ apiVersion, kind, metadata: { name, namespace } }) => {
      const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
      return [namespace || 'default', ''].map((place) => [place, name.replaceAll(':', '__'), group, kind].join('_'));
    });
}

const inlineSchema = z.array(z.object({ contents: z.string() })).catch([]);
const urls = z.array(z.string()).catch([]);

function inlineObjects(config: MachineConfig): unknown[] {
  return inlineSchema.parse(config.at('cluster.inlineManifests')).flatMap(({ contents }) => {
    try {
      return parseDocuments(contents, 'an inline manifest');
    } catch (error) {
      if (error instanceof IchorError) return [];
      throw error;
    }
  });
}

/** The ids of a config's other manifests, as a node names them. */
function manifestIds(config: MachineConfig): string[] {
  const isOn = (part: string): boolean => config.at(`cluster.${part}.disabled`) !== true;
  const fetched = { '05': 'network.cni.urls', '30': 'externalCloudProvider.manifests', '99': 'extraManifests' };
  return [
    ...((config.textAt('cluster.network.cni.name') ?? 'flannel') === 'flannel' ? ['05-flannel'] : []),
    ...(isOn('proxy') ? ['10-kube-proxy'] : []),
    ...(isOn('coreDNS') ? ['11-core-dns', '11-core-dns-svc'] : []),
    ...Object.entries(fetched).flatMap(([rank, path]) =>
      urls.parse(config.at(`cluster.${path}`)).map((url) => `${rank}-${url}`),
    ),
  ];
}

/** The ids of the manifests, and the keys of the inline objects, that a change of config takes away. */
export function manifestsLeaving(running: MachineConfig, wanted: MachineConfig): string[] {
  const [before = [], after = []] = [running, wanted].map((config) => [
    ...manifestIds(config),
    ...keysOf(inlineObjects(config)),
  ]);
  return before.filter((name) => !after.includes(name));
}

/** Each as `Kind namespace/name`. In a dry run, `leaving` is what the node's manifests would have lost by now. */
export async function staleObjects(
  ctx: ReadContext,
  node: TalosApi,
  access: KubernetesAccess,
  leaving: readonly string[],
): Promise<string[]> {
  const inventory = await (await kubernetesReader(ctx, access)).get(INVENTORY, inventorySchema);
  if (!inventory?.data) return [];
  const staying = [...(await node.manifests())].filter(([id]) => !leaving.includes(id));
  const kept = new Set(keysOf(staying.flatMap(([, objects]) => objects)).filter((key) => !leaving.includes(key)));
  return Object.keys(inventory.data)
    .filter((key) => !kept.has(key))
    .map((key) => {
      const [, namespace, name = '', kind] = /^([^_]*)_(.*)_[^_]*_([^_]*)$/.exec(key) ?? [];
      return `${kind} ${namespace ? `${namespace}/` : ''}${name.replaceAll('__', ':')}`;
    })
    .sort();
}
