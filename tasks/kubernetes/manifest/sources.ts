import { type KubeObject, labelOf, parseDocuments, parseObjects } from '../../../lib/clients/kubernetes/index.ts';
import { isMapping } from '../../../lib/common/values.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';

interface Sources {
  definition?: unknown;
  src?: string[];
  template?: string[];
  namespace: string;
}

/** What other objects live in or are made of. */
const FIRST_KINDS = ['Namespace', 'CustomResourceDefinition'];

const objectsIn = (text: string, source: string): KubeObject[] => parseObjects(parseDocuments(text, source), source);

function inline(definition: unknown): KubeObject[] {
  if (definition === undefined) return [];
  return typeof definition === 'string'
    ? objectsIn(definition, 'definition')
    : parseObjects([definition], 'definition');
}

export function idOf({ definition, src = [], template = [], namespace }: Sources): string {
  const names = [...inline(definition).map((object) => labelOf(object)), ...src, ...template].join(', ');
  return namespace === 'default' ? names : `${names} for ${namespace}`;
}

/** The server turns `stringData` into `data` and forgets who set it, so a key that was taken out would stay. */
export function withEncodedData(object: KubeObject): KubeObject {
  const { stringData, ...rest } = object;
  if (object.kind !== 'Secret' || !isMapping(stringData)) return object;
  const encoded = Object.entries(stringData).map(([key, value]) => {
    if (typeof value === 'string') return [key, Buffer.from(value).toString('base64')];
    throw new IchorError(`stringData.${key} of ${labelOf(object)} is not text`, { hint: 'Put it in quotes.' });
  });
  return { ...rest, data: Object.assign({}, object.data, Object.fromEntries(encoded)) };
}

/** The objects that a task names, in the order in which they can be made. */
export async function loadObjects(sources: Sources, ctx: ReadContext): Promise<KubeObject[]> {
  const objects = inline(sources.definition);
  for (const file of sources.src ?? []) objects.push(...objectsIn(ctx.readText(ctx.findFile(file)), file));
  for (const file of sources.template ?? []) {
    objects.push(...objectsIn(await ctx.renderFile(ctx.findFile(file, 'templates')), file));
  }
  const seen = new Set<string>();
  for (const object of objects) {
    const key = `${object.apiVersion} ${labelOf(object, object.metadata.namespace || sources.namespace)}`;
    if (seen.has(key)) throw new IchorError(`${labelOf(object)} is given twice`);
    seen.add(key);
  }
  const rank = ({ kind }: KubeObject): number => Number(!FIRST_KINDS.includes(kind));
  return objects.sort((a, b) => rank(a) - rank(b)).map(withEncodedData);
}
