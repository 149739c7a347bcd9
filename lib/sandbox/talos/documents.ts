// Talos 1.14 has documents for much of the main one. The simulated nodes read them as the fields that they replace.
import { isMapping, type Vars } from '../../common/values.ts';

const encoded = (pem: unknown): string => Buffer.from(String(pem ?? '')).toString('base64');

/** For each kind, the fields that it gives. */
const REPLACED: Record<string, (document: Vars) => Vars> = {
  KubeClusterConfig: ({ endpoint, clusterName }) => ({
    'cluster.controlPlane.endpoint': endpoint,
    'cluster.clusterName': clusterName,
  }),
  KubeAPIServerCAConfig: ({ issuingCA: ca }) => ({
    'cluster.ca': isMapping(ca) ? { crt: encoded(ca.cert), key: encoded(ca.key) } : undefined,
  }),
  KubeletConfig: ({ image }) => ({ 'machine.kubelet.image': image }),
  KubeAPIServerConfig: ({ image }) => ({ 'cluster.apiServer.image': image }),
  KubeControllerManagerConfig: ({ image }) => ({ 'cluster.controllerManager.image': image }),
  KubeSchedulerConfig: ({ image }) => ({ 'cluster.scheduler.image': image }),
  KubeProxyConfig: ({ image }) => ({ 'cluster.proxy.image': image }),
  DiscoveryIdentityConfig: ({ clusterID }) => ({ 'cluster.id': clusterID }),
};

export const DOCUMENTS_OF_1_14 = Object.keys(REPLACED);

function withField(parent: unknown, [key, ...rest]: string[], value: unknown, kind: string): unknown {
  if (key !== undefined) {
    const mapping = isMapping(parent) ? parent : {};
    return { ...mapping, [key]: withField(mapping[key], rest, value, kind) };
  }
  if (parent) throw new Error(`what ${kind} sets is already set in v1alpha1 config`);
  return value;
}

export function foldDocuments(main: Vars, others: readonly Vars[]): unknown {
  let folded: unknown = main;
  for (const document of others) {
    const kind = String(document.kind);
    for (const [field, value] of Object.entries(REPLACED[kind]?.(document) ?? {})) {
      if (value !== undefined) folded = withField(folded, field.split('.'), value, kind);
    }
  }
  return folded;
}
