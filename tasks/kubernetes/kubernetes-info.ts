import * as z from 'zod';
import { getObject, listObjects, locate, objectSchema } from '../../lib/clients/kubernetes/index.ts';
import { defineTask, oneOrMany } from '../../lib/sdk/index.ts';
import { clusterDefaults, clusterParams, inCluster, namespaceName, reachCluster } from './support/cluster.ts';
import { secretsIn } from './support/secrecy.ts';

const params = z.strictObject({
  api_version: objectSchema.shape.apiVersion.default('v1').describe('Such as `apps/v1`.'),
  kind: z.string().min(1).describe('Such as `Deployment`. A kind that the cluster does not have gives no objects.'),
  namespace: namespaceName.optional().describe('By default all namespaces, or with `name` the namespace `default`.'),
  name: objectSchema.shape.metadata.shape.name.optional().describe('Only the object of this name.'),
  label_selectors: oneOrMany(z.string()).default([]).describe('Without `name`: only objects that match all of these.'),
  ...clusterParams,
});

export default defineTask({
  name: 'kubernetes-info',
  summary: 'Reads Kubernetes objects, for later tasks to use.',
  description: 'It changes nothing. The data of the Secrets that it reads is redacted from all output.',
  example: `- kubernetes-info: { kind: Node, label_selectors: node-role.kubernetes.io/control-plane }
  register: control_planes`,
  returns: { resources: 'The objects, as the API gives them.' },
  params,
  defaultsFrom: clusterDefaults,
  lifetime: 'inside',
  id: (given) => {
    const which = [given.api_version, given.kind, given.namespace, given.name, ...given.label_selectors];
    return `reading of ${which.filter(Boolean).join(' ')}${inCluster(given)}`;
  },

  async observe(given, ctx) {
    const { api_version: apiVersion, kind, namespace, name, label_selectors: selectors } = given;
    const { api } = await reachCluster(given, ctx);
    const place = await locate(api, { apiVersion, kind, metadata: { namespace } }, name && 'default');
    if (!place) return [];
    const found = name ? [await getObject(api, place, name)] : await listObjects(api, place, selectors.join(','));
    const objects = found.flatMap((object) => (object ? [objectSchema.parse({ apiVersion, kind, ...object })] : []));
    for (const secret of secretsIn(objects)) ctx.redact(secret);
    return objects.map(({ metadata: { managedFields, ...metadata }, ...rest }) => ({ ...rest, metadata }));
  },

  plan: () => [],
  apply: async () => {},
  result: (_given, resources) => ({ resources }),
});
