// The rest of what clients wait for a controller to do.
import * as z from 'zod';
import { type Connection, metadataSchema, pathOf } from './connection.ts';
import { SIMULATED } from './mirror.ts';

const CORE = '/api/v1';
const objectSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ type: z.string().optional(), restartPolicy: z.string().optional() }),
  status: z.object({
    phase: z.string().optional(),
    loadBalancer: z.object({ ingress: z.unknown().optional() }).optional(),
  }),
});
const groupsSchema = z.object({
  groups: z.array(z.object({ preferredVersion: z.object({ groupVersion: z.string() }) })),
});
const resourcesSchema = z.object({
  resources: z.array(z.object({ name: z.string(), namespaced: z.boolean(), verbs: z.array(z.string()) })),
});

async function emptyNamespace(api: Connection, namespace: string): Promise<void> {
  const groups = (await api.get('/apis', groupsSchema))?.groups ?? [];
  for (const base of [CORE, ...groups.map(({ preferredVersion }) => `/apis/${preferredVersion.groupVersion}`)]) {
    for (const { name, namespaced, verbs } of (await api.get(base, resourcesSchema))?.resources ?? []) {
      if (namespaced && verbs.includes('deletecollection')) await api.call('DELETE', pathOf(base, name, { namespace }));
    }
  }
}

/** Binds claims, gives load balancers the nodes' addresses, runs and ends users' pods, and finishes deleted namespaces. */
export async function runControllers(api: Connection, addresses: string[]): Promise<void> {
  const all = (plural: string, query = '') => api.list(`${CORE}/${plural}${query}`, objectSchema);
  const report = (plural: string, { metadata }: z.output<typeof objectSchema>, status: object) =>
    api.call('PATCH', `${pathOf(CORE, plural, metadata)}/status`, { status });

  for (const claim of await all('persistentvolumeclaims')) {
    if (claim.status.phase === 'Pending') await report('persistentvolumeclaims', claim, { phase: 'Bound' });
  }
  for (const service of await all('services')) {
    if (service.spec.type !== 'LoadBalancer' || service.status.loadBalancer?.ingress) continue;
    await report('services', service, { loadBalancer: { ingress: addresses.map((ip) => ({ ip })) } });
  }
  for (const pod of await all('pods', `?labelSelector=!${SIMULATED}`)) {
    const phase = pod.spec.restartPolicy === 'Always' ? 'Running' : 'Succeeded';
    if (pod.metadata.deletionTimestamp)
      await api.call('DELETE', `${pathOf(CORE, 'pods', pod.metadata)}?gracePeriodSeconds=0`);
    else if (pod.status.phase === 'Pending')
      await report('pods', pod, { phase, conditions: [{ type: 'Ready', status: 'True' }] });
  }
  for (const { metadata } of await all('namespaces', '?fieldSelector=status.phase=Terminating')) {
    await emptyNamespace(api, metadata.name);
    const finished = { metadata, spec: { finalizers: [] }, status: { phase: 'Terminating' } };
    await api.call('PUT', `${pathOf(CORE, 'namespaces', metadata)}/finalize`, finished);
  }
}
