import dgram from 'node:dgram';
import dns from 'node:dns';
import { syncBuiltinESMExports } from 'node:module';
import { isIP, Socket } from 'node:net';
import { isInstalling } from '../clients/http/fence.ts';
import { isLoopback } from '../sandbox/core/loopback.ts';

type Method = (this: unknown, ...args: unknown[]) => unknown;

function refusal(host: unknown, code: string): Error {
  return Object.assign(new Error(`${host} is outside the sandbox, and a run with --sandbox reaches only loopback`), {
    code,
  });
}

/** Replaces a method with one that calls `refuse` in its place whenever `outside` names a host. */
function guard(
  owner: object,
  name: string,
  outside: (args: unknown[]) => unknown,
  refuse: (self: unknown, host: unknown, args: unknown[]) => unknown,
): void {
  const original = Reflect.get(owner, name) as Method;
  function guarded(this: unknown, ...args: unknown[]): unknown {
    const host = isInstalling() ? undefined : outside(args);
    return host === undefined ? original.apply(this, args) : refuse(this, host, args);
  }
  // util.promisify finds how to treat a function in its own properties.
  Reflect.set(owner, name, Object.defineProperties(guarded, Object.getOwnPropertyDescriptors(original)));
}

/** `connect` takes options, or a port and a host, or Node's own array of either. A socket file has no host. */
function dialled(args: unknown[]): unknown {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof first === 'object' ? !first?.path && first?.host : second;
  return typeof host === 'string' && host !== '' && !isLoopback(host) ? host : undefined;
}

function guardDns(): void {
  // Looking up an address asks nobody, and the socket is checked anyway.
  const lookedUp = ([host]: unknown[]): unknown =>
    !host || isIP(String(host)) || isLoopback(String(host)) ? undefined : host;
  const queried = ([host]: unknown[]): unknown => String(host);
  const byCallback = (_: unknown, host: unknown, args: unknown[]): void =>
    process.nextTick(args.at(-1) as (error: Error) => void, refusal(host, 'ENOTFOUND'));
  const byPromise = (_: unknown, host: unknown): Promise<never> => Promise.reject(refusal(host, 'ENOTFOUND'));
  const owners = [
    [dns, byCallback],
    [dns.Resolver.prototype, byCallback],
    [dns.promises, byPromise],
    [dns.promises.Resolver.prototype, byPromise],
  ] as const;
  for (const [owner, refuse] of owners) {
    const names = Object.getOwnPropertyNames(owner).filter((name) => /^(lookup|resolve|reverse)/.test(name));
    for (const name of names) guard(owner, name, name === 'lookup' ? lookedUp : queried, refuse);
  }
}

/**
 * From now on this process reaches nothing off loopback, except to install a program. It guards against a playbook that
 * names real machines, not against code that sets out to get round it.
 */
export function confineToLoopback(): void {
  guard(Socket.prototype, 'connect', dialled, (self, host) => {
    const socket = self as Socket;
    // Writes must queue, as they do while a socket connects, so that the refusal is the error that callers see.
    Reflect.set(socket, 'connecting', true);
    setImmediate(() => socket.destroy(refusal(host, 'ENETUNREACH')));
    return socket;
  });
  const addressed = (args: unknown[]): unknown =>
    args.slice(1).find((arg) => typeof arg === 'string' && !isLoopback(arg));
  for (const name of ['send', 'connect']) {
    guard(dgram.Socket.prototype, name, addressed, (_, host) => {
      throw refusal(host, 'ENETUNREACH');
    });
  }
  guardDns();
  syncBuiltinESMExports();
}
