import { connect, type Socket } from 'node:net';
import * as z from 'zod';
import { errorCode, messageOf } from '../../common/errors.ts';
import type { ReadContext } from '../../sdk/index.ts';
import { TransportError } from './errors.ts';

export interface Dial {
  host: string;
  port: number;
  /** An HTTP CONNECT proxy to go through. */
  proxy?: string;
  /** Default: ten seconds. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

const REASONS: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ENOTFOUND: 'no such host',
  EAI_AGAIN: 'the name could not be looked up',
  EHOSTUNREACH: 'no route to host',
  ENETUNREACH: 'the network is unreachable',
};

export function hostAndPort(host: string, port: number): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/** A URL's host without the brackets of an IPv6 address, and its port. */
export function endpointOf(url: URL): { host: string; port: number } {
  return {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port) || (url.protocol === 'https:' ? 443 : 80),
  };
}

const proxyVariable = z.object({ guest_proxy: z.url({ protocol: /^http$/ }).optional() });

/** The proxy for all traffic to the machines, if there is one. */
export async function guestProxy(ctx: Pick<ReadContext, 'vars'>): Promise<string | undefined> {
  return (await ctx.vars.read(proxyVariable)).guest_proxy;
}

/** The proxy that the environment names for a URL on the internet. */
export function proxyFromEnv(url: URL, env: ReadContext['env']): string | undefined {
  const { host } = endpointOf(url);
  if (/^(localhost|127\.[\d.]+|::1)$/.test(host)) return undefined;
  const exempt = (env.no_proxy ?? env.NO_PROXY ?? '').split(/[\s,]+/).map((entry) => entry.replace(/^\*?\./, ''));
  if (exempt.some((entry) => entry === '*' || host === entry || host.endsWith(`.${entry}`))) return undefined;
  const name = `${url.protocol.slice(0, -1)}_proxy`;
  const proxy = env[name] || env[name.toUpperCase()];
  return proxy && !proxy.includes('://') ? `http://${proxy}` : proxy || undefined;
}

function askForTunnel(socket: Socket, proxy: URL, target: string, done: (refusal?: string) => void): void {
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const authorization = proxy.username ? `Proxy-Authorization: Basic ${Buffer.from(login).toString('base64')}\r\n` : '';
  socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n${authorization}\r\n`);
  let reply = '';
  // Byte by byte, since the server behind the proxy may speak first, as SSH does.
  const readReply = (): void => {
    while (!reply.endsWith('\r\n\r\n')) {
      const byte: Buffer | null = socket.read(1);
      if (byte === null) return;
      reply += byte.toString('latin1');
    }
    socket.off('readable', readReply);
    const [, status = '', reason = ''] = /^HTTP\/1\.\d (\d+) ?(.*)/.exec(reply) ?? [];
    done(status === '200' ? undefined : `the proxy answered ${status} ${reason}`.trim());
  };
  socket.on('readable', readReply);
}

/** Opens a TCP connection, or throws TransportError. */
export function openSocket({ host, port, proxy, timeoutMs = 10_000, signal }: Dial): Promise<Socket> {
  const target = hostAndPort(host, port);
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    if (!/^[\w.:%-]+$/.test(host)) throw new TransportError(`${JSON.stringify(host)} is not a host name`, false);
    const via = proxy === undefined ? undefined : new URL(proxy);
    const socket = connect({ ...(via ? endpointOf(via) : { host, port }), noDelay: true });
    const done = (refusal?: string, cause?: unknown): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
      socket.off('close', onClose);
      if (refusal === undefined) {
        resolve(socket);
        return;
      }
      socket.destroy();
      reject(signal?.aborted ? signal.reason : new TransportError(`cannot reach ${target}: ${refusal}`, false, cause));
    };
    const timer = setTimeout(() => done(`no answer within ${timeoutMs / 1000} s`), timeoutMs);
    const onAbort = (): void => done('interrupted');
    const onClose = (): void => done('the connection was closed');
    signal?.addEventListener('abort', onAbort);
    socket.once('close', onClose);
    socket.once('error', (error) => done(REASONS[errorCode(error) ?? ''] ?? messageOf(error), error));
    socket.once('connect', () => (via ? askForTunnel(socket, via, target, done) : done()));
  });
}
