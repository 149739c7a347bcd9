import { isIPv6 } from 'node:net';
import type { ReadContext } from '../../sdk/index.ts';
import { type Dial, endpointOf, guestProxy, openSocket, TransportError } from '../http/index.ts';

const API_PORT = 50_000;
const TIMEOUT_MS = 5000;

/** How a node's API is reached. As in talosctl, loopback is not reached through the proxy. */
export function dialFor(address: string, proxy: string | undefined): Dial {
  const url = new URL(`grpc://${isIPv6(address) ? `[${address}]` : address}`);
  const { host } = endpointOf(url);
  const isLocal = /^(localhost|127\.[\d.]+|::1)$/.test(host);
  return { host, port: Number(url.port) || API_PORT, proxy: isLocal ? undefined : proxy };
}

/** Why a node's API, or another port of it, takes no new connection, if it does not. */
export async function whyClosed(ctx: ReadContext, address: string, otherPort?: number): Promise<string | undefined> {
  const dial = dialFor(address, await guestProxy(ctx));
  try {
    (await openSocket({ ...dial, port: otherPort ?? dial.port, timeoutMs: TIMEOUT_MS, signal: ctx.signal })).destroy();
    return undefined;
  } catch (error) {
    if (error instanceof TransportError) return error.message;
    throw error;
  }
}
