import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import type { ApiReply, ApiRequest } from '../api.ts';

const CALL_MS = 60_000;
const PASSED_ON = ['accept', 'content-type', 'user-agent'];
const PASSED_BACK = ['content-type', 'retry-after', 'warning'];

const pick = (headers: ApiRequest['headers'], names: string[]): Record<string, string> =>
  Object.fromEntries(names.flatMap((name) => (headers[name] === undefined ? [] : [[name, String(headers[name])]])));

const texts = z.record(z.string(), z.string()).default({});

export const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  generation: z.int().optional(),
  deletionTimestamp: z.string().optional(),
  labels: texts,
  annotations: texts,
});

/** Where an object is, from its group's path and its kind's plural. */
export const pathOf = (
  base: string,
  plural: string,
  { namespace, name }: { namespace?: string; name?: string },
): string => [base, ...(namespace ? ['namespaces', namespace] : []), plural, ...(name ? [name] : [])].join('/');

/** The way to a real kube-apiserver, as its administrator. */
export class Connection {
  private readonly agent: Agent;

  constructor(
    private readonly port: number,
    ca: string,
    private readonly token: string,
  ) {
    this.agent = new Agent({ ca, keepAlive: true });
  }

  /** Passes a client's request on. The reply's body is a stream, since a watch does not end. */
  async forward({ method, url, headers, body }: ApiRequest): Promise<ApiReply> {
    const reply = await this.send(method, url.pathname + url.search, pick(headers, PASSED_ON), body);
    return { status: reply.statusCode ?? 500, headers: pick(reply.headers, PASSED_BACK), body: reply };
  }

  /** Gives the reply's text, or undefined for a 404. A PATCH is a merge patch. */
  async call(method: string, path: string, data?: object): Promise<string | undefined> {
    const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
    const reply = await this.send(method, path, headers, data && JSON.stringify(data), AbortSignal.timeout(CALL_MS));
    const [status = 500, body] = [reply.statusCode, await text(reply)];
    if (status < 300) return body;
    if (status === 404) return undefined;
    throw new Error(`${method} ${path}: ${status} ${body}`);
  }

  async get<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const body = await this.call('GET', path);
    return body === undefined ? undefined : schema.parse(JSON.parse(body));
  }

  async list<T>(path: string, schema: z.ZodType<T>): Promise<T[]> {
    return (await this.get(path, z.object({ items: z.array(schema) })))?.items ?? [];
  }

  /** Patches an object, or makes it. Gives false if there is no such kind or namespace. */
  async put(
    base: string,
    plural: string,
    object: { metadata: { namespace?: string; name: string } },
  ): Promise<boolean> {
    const { namespace, name } = object.metadata;
    const reply =
      (await this.call('PATCH', pathOf(base, plural, { namespace, name }), object)) ??
      (await this.call('POST', pathOf(base, plural, { namespace }), object));
    return reply !== undefined;
  }

  close(): void {
    this.agent.destroy();
  }

  private send(
    method: string,
    path: string,
    own: OutgoingHttpHeaders,
    body: string | Buffer = '',
    signal?: AbortSignal,
  ): Promise<IncomingMessage> {
    const headers = { ...own, authorization: `Bearer ${this.token}`, 'content-length': Buffer.byteLength(body) };
    const options = { host: '127.0.0.1', port: this.port, agent: this.agent, method, path, headers, signal };
    return new Promise((resolve, reject) => void request(options, resolve).on('error', reject).end(body));
  }
}
