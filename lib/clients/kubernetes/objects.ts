// Objects of any kind, found through the server's discovery and written by server-side apply.
import * as z from 'zod';
import { type Body, KubernetesError, type KubernetesReader, type KubernetesWriter } from './api.ts';

const texts = z.record(z.string(), z.unknown()).nullish();

export const objectSchema = z.looseObject({
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: z.string().regex(/^(?!\.\.?$)[^/%]+$/),
    namespace: z
      .string()
      .regex(/^[a-z0-9-]*$/)
      .nullish(),
    labels: texts,
    annotations: texts,
    uid: z.string().nullish(),
    deletionTimestamp: z.string().nullish(),
    managedFields: z.array(z.looseObject({ manager: z.string().default('') })).nullish(),
  }),
});
export type KubeObject = z.output<typeof objectSchema>;

interface Reference {
  apiVersion: string;
  kind: string;
  metadata: { namespace?: string | null };
}

/** Where the objects of one kind are, in one namespace if the kind has namespaces. */
export interface Place {
  path: string;
  namespace?: string;
}

const discoverySchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** Gives undefined if the server knows no such kind. Without any namespace, the place spans them all. */
export async function locate(
  api: KubernetesReader,
  { apiVersion, kind, metadata }: Reference,
  defaultNamespace?: string,
): Promise<Place | undefined> {
  const base = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
  const resource = (await api.discover(base, discoverySchema))?.resources.find(
    (each) => each.kind === kind && !each.name.includes('/'),
  );
  if (!resource) return undefined;
  const namespace = resource.namespaced ? metadata.namespace || defaultNamespace : undefined;
  return { path: `${base}${namespace ? `/namespaces/${namespace}` : ''}/${resource.name}`, namespace };
}

/** Such as `Deployment web/shop`. */
export function labelOf({ kind, metadata }: KubeObject, namespace = metadata.namespace): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${metadata.name}`;
}

const pathOf = (place: Place, name: string): string => `${place.path}/${encodeURIComponent(name)}`;

export function getObject(api: KubernetesReader, place: Place, name: string): Promise<KubeObject | undefined> {
  return api.get(pathOf(place, name), objectSchema);
}

/** The items of a list do not say their own kind. */
export async function listObjects(api: KubernetesReader, place: Place, labelSelector = ''): Promise<object[]> {
  const path = `${place.path}?${new URLSearchParams({ labelSelector })}`;
  return (await api.get(path, z.object({ items: z.array(z.looseObject({})) })))?.items ?? [];
}

function application(place: Place, object: KubeObject, fieldManager: string): [string, Body] {
  const query = new URLSearchParams({ fieldManager, force: 'true', fieldValidation: 'Strict' });
  const data = { ...object, metadata: { ...object.metadata, namespace: place.namespace } };
  return [`${pathOf(place, object.metadata.name)}?${query}`, { data, contentType: 'application/apply-patch+yaml' }];
}

/** The object as it would be after `applyObject`. */
export async function previewApply(
  api: KubernetesReader,
  place: Place,
  object: KubeObject,
  manager: string,
): Promise<KubeObject> {
  return objectSchema.parse(await api.dryRun('PATCH', ...application(place, object, manager)));
}

/** Sets the fields that the object names, whoever set them last, and drops those that this manager named before. */
export async function applyObject(
  api: KubernetesWriter,
  place: Place,
  object: KubeObject,
  manager: string,
): Promise<void> {
  await api.write('PATCH', ...application(place, object, manager));
}

/** Deletes this very object, and no later one of its name. */
export async function deleteObject(api: KubernetesWriter, place: Place, { metadata }: KubeObject): Promise<void> {
  const data = { propagationPolicy: 'Background', preconditions: { uid: metadata.uid } };
  await api.write('DELETE', pathOf(place, metadata.name), { data }).catch((error: unknown) => {
    if (!(error instanceof KubernetesError && error.status === 404)) throw error;
  });
}

export async function readSecret(
  api: KubernetesReader,
  namespace: string,
  name: string,
  key: string,
): Promise<string | undefined> {
  const path = pathOf({ path: `/api/v1/namespaces/${namespace}/secrets` }, name);
  const value = (await api.get(path, z.object({ data: z.record(z.string(), z.string()).default({}) })))?.data[key];
  return value && Buffer.from(value, 'base64').toString();
}
