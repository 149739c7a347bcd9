import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../common/errors.ts';
import type { Core } from '../core/index.ts';
import { Catalogue, EXTENSIONS, type TalosMedium, VERSIONS } from './catalogue.ts';
import type { ImageFormat } from './containers.ts';
import { imageOf } from './medium.ts';
import { readSchematic } from './schematic.ts';

export { mediumOf } from './medium.ts';

interface Reply {
  status: number;
  body: string | Buffer;
  headers?: Record<string, string>;
}

const IMAGE =
  /^\/(image|cache)\/(\w+)\/v?([^/]+)\/(metal|nocloud|openstack|cloudstack)-(?:amd64|arm64)(-secureboot)?\.(iso|qcow2|raw(?:\.[gx]z|\.zst)?)(\.sha256|\.sha512)?$/;

const plain = (status: number, body: string): Reply => ({ status, body: `${body}\n` });
const json = (status: number, value: unknown): Reply => ({
  status,
  body: JSON.stringify(value),
  headers: { 'content-type': 'application/json' },
});

function post(catalogue: Catalogue, body: string): Reply {
  try {
    const schematic = readSchematic(body);
    return json(201, { id: catalogue.add(schematic), schematic: schematic.text });
  } catch (error) {
    return plain(400, messageOf(error));
  }
}

function get(catalogue: Catalogue, path: string, mayRedirect: boolean): Reply {
  if (path === '/versions') return json(200, VERSIONS);
  const listed = /^\/version\/([^/]+)\/extensions\/official$/.exec(path)?.[1];
  if (listed && VERSIONS.includes(listed)) {
    const extensions = EXTENSIONS.map((name) => ({ name, ref: `ghcr.io/${name}:${listed}` }));
    return json(200, extensions);
  }
  const stored = catalogue.get(/^\/schematics\/(\w+)$/.exec(path)?.[1] ?? '');
  if (stored) return { status: 200, body: stored.text, headers: { 'content-type': 'application/yaml' } };

  const [, place, schematic = '', version, platform = '', secure, format, checksum] = IMAGE.exec(path) ?? [];
  if (!place) return plain(404, 'not found');
  if (checksum) return plain(402, 'checksums need the enterprise edition');
  const medium: TalosMedium = {
    os: 'talos',
    form: format === 'iso' ? 'iso' : 'disk',
    version: `v${version}`,
    schematic,
    platform,
    secureBoot: Boolean(secure),
  };
  const refusal = catalogue.refusal(medium);
  if (refusal) return plain(...refusal);
  // The real one sends most downloads on to a cache.
  if (mayRedirect && place === 'image') {
    return { status: 302, body: '', headers: { location: path.replace('image', 'cache') } };
  }
  const headers = { 'content-type': 'application/octet-stream' };
  return { status: 200, body: imageOf(medium, format as ImageFormat), headers };
}

/** Serves the Image Factory, and gives its URL. */
export async function startFactory(core: Core): Promise<string> {
  const catalogue = new Catalogue(core);
  const server = createServer(async (request, response) => {
    const { method = 'GET', url = '/' } = request;
    const path = url.replace(/\?.*/, '');
    const body = await text(request).catch(() => '');
    const outcome = await core.calls.serve({ service: 'factory', method, path, write: method === 'POST' }, () => {
      if (method === 'POST' && path === '/schematics') return post(catalogue, body);
      return ['GET', 'HEAD'].includes(method)
        ? get(catalogue, path, method === 'GET')
        : plain(405, 'method not allowed');
    });
    if (outcome.kind === 'drop') return void request.socket.destroy();
    const reply = outcome.kind === 'done' ? outcome.value : plain(outcome.status, outcome.message ?? 'injected fault');
    const length = Buffer.byteLength(reply.body);
    response.writeHead(reply.status, { ...reply.headers, 'content-length': length }).end(reply.body);
  });
  const url = `http://127.0.0.1:${await core.listen('factory', server)}`;
  core.standIns.push(({ hostname, pathname }) => {
    const reply = hostname === 'factory.talos.dev' ? get(catalogue, pathname, false) : undefined;
    return reply?.status === 200 ? Buffer.from(reply.body) : undefined;
  });
  core.announce({ description: { factory: { url } }, overrides: { talos_factory_url: url } });
  return url;
}
