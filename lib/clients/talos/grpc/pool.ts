import { setMaxListeners } from 'node:events';
import { createSecureContext } from 'node:tls';
import { remember } from '../../../common/values.ts';
import type { Dial } from '../../http/index.ts';
import type { Login } from '../credentials.ts';
import { TalosError } from '../errors.ts';
import { type Call, Connection, type Security } from './connection.ts';

/** A router may have forgotten one that is older, and would say nothing. */
const IDLE_MS = 30_000;

const pem = (base64: string): string => Buffer.from(base64, 'base64').toString();

function securityOf(login: Login | undefined): Security {
  // An empty list, since Node takes long to load its own CAs.
  if (!login) return { context: createSecureContext({ ca: [] }), verifies: false };
  // Talos labels its PKCS #8 keys in a way that OpenSSL does not know.
  const key = pem(login.key).replaceAll('ED25519 PRIVATE KEY', 'PRIVATE KEY');
  return { context: createSecureContext({ ca: pem(login.ca), cert: pem(login.crt), key }), verifies: true };
}

/** Rejects as soon as the signal aborts, and leaves the work to whoever else waits for it. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    signal.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** A run's connections: one for each node and login. */
export class Pool {
  readonly #end = new AbortController();
  readonly #securities = new Map<string | undefined, Security>();
  /** By where they lead, and then by their security. */
  readonly #connections = new Map<string, Map<Security, Promise<Connection>>>();
  readonly #opened = new Set<Connection>();

  constructor() {
    setMaxListeners(0, this.#end.signal);
  }

  /** For reads only, since a call that finds its connection dead is sent again. */
  async call(dial: Dial, login: Login | undefined, call: Call): Promise<Uint8Array[]> {
    call.signal.throwIfAborted();
    const security = remember(this.#securities, login?.text, () => securityOf(login));
    const toNode = remember(this.#connections, keyOf(dial), () => new Map<Security, Promise<Connection>>());
    const isReused = toNode.has(security);
    const opening = remember(toNode, security, () => this.#open(dial, security));
    const forget = (): void => {
      if (toNode.get(security) === opening) toNode.delete(security);
      opening.then((connection) => connection.close(), noop);
    };
    opening.catch(forget);

    const connection = await unlessAborted(opening, call.signal);
    if (!isReused || (connection.isOpen && performance.now() < connection.usedAt + IDLE_MS)) {
      try {
        return await connection.call(call);
      } catch (error) {
        if (!(error instanceof TalosError) || error.failure === 'refused' || call.isLast) throw error;
        forget();
        if (!isReused || error.failure !== 'dropped') throw error;
      }
    }
    forget();
    return this.call(dial, login, call);
  }

  hangUp(dial: Dial): void {
    for (const opening of this.#connections.get(keyOf(dial))?.values() ?? []) {
      opening.then((connection) => connection.close(), noop);
    }
    this.#connections.delete(keyOf(dial));
  }

  close(): void {
    this.#end.abort();
    for (const connection of this.#opened) connection.destroy();
  }

  async #open(dial: Dial, security: Security): Promise<Connection> {
    const connection = await Connection.open({ ...dial, signal: this.#end.signal }, security);
    this.#opened.add(connection);
    connection.onClose(() => this.#opened.delete(connection));
    return connection;
  }
}

const keyOf = ({ host, port, proxy }: Dial): string => `${host} ${port} ${proxy}`;
const noop = (): void => {};
