import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { messageOf } from '../../common/errors.ts';
import { IchorError } from '../../sdk/index.ts';
import { TransportError } from './errors.ts';
import { endpointOf, openSocket } from './socket.ts';
import { secure, type Trust } from './tls.ts';

export interface HttpSettings {
  tls?: Trust;
  /** An HTTP CONNECT proxy, or a function that gives one for each origin. */
  proxy?: string | ((origin: URL) => string | undefined);
  /** The address to dial, where it is not the URL's host. */
  connectTo?: { host: string; port?: number };
  /** The most requests in flight to one origin. Default: 8. */
  connections?: number;
}

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  /** A stream is sent chunked unless `headers` gives its content-length. */
  body?: string | Uint8Array | Readable;
  /** The longest silence from the server. Default: a minute. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** How many redirects to follow, for GET and HEAD. Default: none. */
  redirects?: number;
}

interface ResponseHead {
  status: number;
  statusText: string;
  /** With lower-case names. */
  headers: Record<string, string | undefined>;
  /** Where the answer came from, after redirects. */
  url: string;
}

export type HttpResponse = ResponseHead & { text: string };
export type StreamedResponse = ResponseHead & { body: Dispatcher.ResponseData['body'] };

/** Servers drop idle connections after five seconds, and a request must not race that. */
const IDLE_MS = 3000;

/** Kept-alive HTTP. Any status is an answer; no answer is a TransportError or an UntrustedCertificate. */
export class HttpClient {
  readonly #pools = new Map<string, Promise<Dispatcher>>();

  constructor(private readonly settings: HttpSettings = {}) {}

  async request(url: string | URL, request: HttpRequest = {}): Promise<HttpResponse> {
    const { body, ...head } = await this.stream(url, request);
    try {
      return { ...head, text: await body.text() };
    } catch (error) {
      throw failure(new URL(url), error, request.signal);
    }
  }

  /** The caller must read the body to its end, or `dump` it. */
  async stream(address: string | URL, request: HttpRequest = {}): Promise<StreamedResponse> {
    const url = new URL(address);
    if (!/^https?:$/.test(url.protocol)) throw new IchorError(`${url.protocol} is not http or https`);
    const { method = 'GET', headers = {}, body, timeoutMs = 60_000, signal, redirects = 0 } = request;
    const pool = await this.#pool(url);
    const path = url.pathname + url.search;
    const reply = await pool
      .request({ path, method, headers, body, signal, headersTimeout: timeoutMs, bodyTimeout: timeoutMs })
      .catch((error: unknown) => {
        throw failure(url, error, signal);
      });

    const entries = Object.entries(reply.headers).map(([name, value]) => [name, [value].flat().join(', ')]);
    const head: ResponseHead['headers'] = Object.fromEntries(entries);
    const moved = [301, 302, 303, 307, 308].includes(reply.statusCode) && ['GET', 'HEAD'].includes(method);
    if (!moved || redirects === 0 || head.location === undefined) {
      return { status: reply.statusCode, statusText: reply.statusText, headers: head, url: url.href, body: reply.body };
    }
    await reply.body.dump();
    const next = new URL(head.location, url);
    // Credentials are for the origin that they were given for.
    const kept = Object.entries(headers).filter(
      ([name]) => next.origin === url.origin || /^(accept|user-agent)$/i.test(name),
    );
    return this.stream(next, { ...request, headers: Object.fromEntries(kept), redirects: redirects - 1 });
  }

  async close(): Promise<void> {
    const pools = await Promise.all(this.#pools.values());
    this.#pools.clear();
    await Promise.all(pools.map((pool) => pool.destroy()));
  }

  #pool(url: URL): Promise<Dispatcher> {
    const pool =
      this.#pools.get(url.origin) ??
      import('./pool.ts').then(({ openPool }) =>
        openPool(url.origin, {
          connections: this.settings.connections ?? 8,
          keepAliveTimeout: IDLE_MS,
          keepAliveMaxTimeout: IDLE_MS,
          connect: (_options, done): void => {
            this.#connect(url).then(
              (socket) => done(null, socket),
              (error: Error) => done(error, null),
            );
          },
        }),
      );
    this.#pools.set(url.origin, pool);
    return pool;
  }

  async #connect(url: URL): Promise<Socket> {
    const { proxy, tls = {}, connectTo } = this.settings;
    const { host, port } = endpointOf(url);
    const socket = await openSocket({
      host: connectTo?.host ?? host,
      port: connectTo?.port ?? port,
      proxy: typeof proxy === 'function' ? proxy(url) : proxy,
    });
    return url.protocol === 'https:' ? secure(socket, host, tls) : socket;
  }
}

/** An answer's body, parsed if it is JSON. Proxies and load balancers answer in plain text. */
export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function failure(url: URL, error: unknown, signal: AbortSignal | undefined): unknown {
  if (signal?.aborted) return signal.reason;
  return error instanceof IchorError
    ? error
    : new TransportError(`no answer from ${url.host}: ${messageOf(error)}`, true, error);
}
