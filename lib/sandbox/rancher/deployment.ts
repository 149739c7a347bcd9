// What Rancher finds and leaves in the cluster that it runs in.
import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { type Connection, metadataSchema, pathOf } from '../kubernetes/real/connection.ts';
import type { Workload } from '../kubernetes/real/workloads.ts';
import type { Release } from './api.ts';

const [GROUP, VERSION] = ['management.cattle.io', 'v3'];
const INGRESSES = '/apis/networking.k8s.io/v1';

const SETTINGS_DEFINITION = {
  metadata: { name: `settings.${GROUP}` },
  spec: {
    group: GROUP,
    scope: 'Cluster',
    names: { kind: 'Setting', plural: 'settings' },
    versions: [
      {
        name: VERSION,
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

const ingressSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ rules: z.array(z.object({ host: z.string().default('') })).default([]) }),
});

export interface Deployed extends Release {
  namespace: string;
  /** The name that its Ingress routes. */
  hostname?: string;
}

export async function findRancher(api: Connection, running: Workload[]): Promise<Deployed | undefined> {
  for (const { metadata, spec } of running) {
    const [container] = spec.template.spec.containers;
    const [, version] = /rancher\/rancher:(v.*)/.exec(container?.image ?? '') ?? [];
    if (!version || spec.replicas === 0) continue;
    const ingress = await api.get(pathOf(INGRESSES, 'ingresses', metadata), ingressSchema);
    const fixedUrl = container?.env?.find(({ name }) => name === 'CATTLE_SERVER_URL')?.value;
    return { version, fixedUrl, namespace: metadata.namespace ?? '', hostname: ingress?.spec.rules[0]?.host };
  }
  return undefined;
}

/** The chart's, or else one that Rancher makes up and leaves in the same place. */
export async function bootstrapPassword(api: Connection, namespace: string): Promise<string> {
  const metadata = { namespace, name: 'bootstrap-secret' };
  const schema = z.object({ data: z.object({ bootstrapPassword: z.string() }) });
  const given = await api.get(pathOf('/api/v1', 'secrets', metadata), schema);
  if (given) return Buffer.from(given.data.bootstrapPassword, 'base64').toString();
  const secret = { metadata, stringData: { bootstrapPassword: randomBytes(16).toString('hex') } };
  await api.put('/api/v1', 'secrets', secret);
  return secret.stringData.bootstrapPassword;
}

/** Throws until the definition of Settings is served. */
export async function publishSettings(api: Connection, settings: Record<string, string>): Promise<void> {
  await api.put('/apis/apiextensions.k8s.io/v1', 'customresourcedefinitions', SETTINGS_DEFINITION);
  for (const [name, value] of Object.entries(settings)) {
    const setting = { apiVersion: `${GROUP}/${VERSION}`, kind: 'Setting', metadata: { name }, value };
    if (!(await api.put(`/apis/${GROUP}/${VERSION}`, 'settings', setting)))
      throw new Error('Settings are not served yet');
  }
}
