// Serves a node's resources.
import { PassThrough } from 'node:stream';
import { status } from '@grpc/grpc-js';
import { stringify } from 'yaml';
import type { TalosNode } from '../node.ts';
import { codec } from '../proto.ts';
import { DEFINITIONS, KINDS, type Revision } from './resources.ts';
import { now, RpcError } from './rpc.ts';

interface Query {
  namespace: string;
  type: string;
  id: string;
}

function resource({ namespace, type }: Query, id: string, spec: object, annotations = {}, revision?: Revision): object {
  const [version, at] = [`${revision?.version ?? 1}`, revision ? { seconds: Math.floor(revision.at / 1000) } : now()];
  const metadata = { namespace, type, id, version, phase: 'running', created: at, updated: at, annotations };
  return { resource: { metadata, spec } };
}

/** talosctl reads these before every `get`, to learn what a name stands for. */
function definitions(query: Query): [string, object][] {
  return Object.entries(KINDS).map(([type, { namespace, aliases = [], columns = [] }]) => {
    const plural = type.replace(/\..*/, '');
    const singular = plural.replace(/(?<=Status)es$|s$/, '');
    const definition = {
      ...{ resourceType: type, displayType: singular, defaultNamespace: namespace, aliases },
      allAliases: [...aliases, plural.toLowerCase(), singular.toLowerCase()],
      columns: columns.map((path) => ({ name: path.replace(/.*\./, ''), jsonPath: `{.${path}}` })),
    };
    const id = type.toLowerCase();
    return [
      id,
      resource(query, id, {
        protoSpec: codec('Definition').serialize(definition),
        yamlSpec: JSON.stringify(definition),
      }),
    ];
  });
}

function find(node: TalosNode, query: Query): [string, object][] {
  if (query.type === DEFINITIONS) return definitions(query);
  const kind = KINDS[query.type];
  if (kind?.secret && !node.config) throw new RpcError(status.PERMISSION_DENIED, 'not authorized');
  if (kind?.namespace !== query.namespace) return [];
  // Before 1.12 a config is not quoted, and has no annotation that says so.
  const isQuoted = node.minor >= 12;
  const annotations = kind.secret && isQuoted ? { 'talos.dev/yaml-spec': '1' } : {};
  const encode = (spec: unknown): object =>
    kind.secret
      ? { protoSpec: codec('ConfigSpec').serialize({ text: spec }), yamlSpec: isQuoted ? JSON.stringify(spec) : spec }
      : { yamlSpec: stringify(spec, { indent: 4, lineWidth: 0, aliasDuplicateObjects: false, compat: 'yaml-1.1' }) };
  return Object.entries(kind.specs(node))
    .filter(([id, spec]) => spec !== undefined && (!query.id || id === query.id))
    .map(([id, spec]) => [id, resource(query, id, encode(spec), annotations, kind.revision?.(node, id))]);
}

export function listResources(node: TalosNode, query: Query): object[] {
  return find(node, { ...query, id: '' }).map(([, found]) => found);
}

export function getResource(node: TalosNode, query: Query): object {
  const { type, namespace, id } = query;
  const found = new Map(find(node, query)).get(id);
  if (!found) throw new RpcError(status.NOT_FOUND, `resource ${type}(${namespace}/${id}@undefined) doesn't exist`);
  return found;
}

const EVENT = { created: 0, updated: 1, destroyed: 2 };

/** One resource as it is, and then each change of it. */
export function watchResource(node: TalosNode, query: Query, signal: AbortSignal): AsyncIterable<object> {
  const stream = new PassThrough({ objectMode: true });
  let last: string | undefined | null = null;
  const onChange = (): void => {
    const spec: string | undefined = JSON.stringify(KINDS[query.type]?.specs(node)[query.id]);
    if (spec === last) return;
    const type = spec === undefined ? EVENT.destroyed : last ? EVENT.updated : EVENT.created;
    last = spec;
    stream.write({
      events: [{ ...(new Map(find(node, query)).get(query.id) ?? resource(query, query.id, {})), type }],
    });
  };
  stream.write({});
  onChange();
  node.talos.signals.on('change', onChange);
  signal.addEventListener('abort', () => {
    node.talos.signals.off('change', onChange);
    stream.end();
  });
  return stream;
}
