import type { Duplex } from 'node:stream';
import type { Client, ClientChannel } from 'ssh2';
import { messageOf } from '../../common/errors.ts';
import { IchorError, NotYet } from '../../sdk/index.ts';
import type { Started } from '../host/transport.ts';
import { TransportError } from '../http/errors.ts';
import { hostAndPort, openSocket } from '../http/socket.ts';
import { ConnectionLost, refusalCode } from './errors.ts';
import { fingerprint, rememberKey } from './known-hosts.ts';
import { logIn } from './login.ts';
import type { Hop } from './route.ts';
import { Sessions } from './sessions.ts';

const OPEN_MS = 30_000;
const SILENCE_REMEMBERED_MS = 30_000;
const ADMINISTRATIVELY_PROHIBITED = 1;

type Opener = (client: Client, done: (error: Error | undefined, channel: ClientChannel) => void) => void;

/** One login, made when first needed and made again if it breaks. */
export class SshConnection {
  readonly label: string;
  readonly #sockets = new Map<Client, Duplex>();
  readonly #closing = new AbortController();
  readonly #sessions = new Sessions(this.#closing.signal);
  #client: Promise<Client> | undefined;
  #latest: Client | undefined;
  #dialling: Duplex | undefined;
  #newKey: Buffer | undefined;
  #mayRemember = false;
  #hasForwarded = false;
  #silence: { error: NotYet; at: number } | undefined;

  constructor(
    private readonly hop: Hop,
    private readonly via: SshConnection | undefined,
    private readonly warn: (message: string) => void,
  ) {
    this.label = `${hop.user}@${hostAndPort(hop.host, hop.port)}`;
  }

  /** Lets a new host's key be written to known_hosts, which a dry run must not do. */
  allowRemembering(): void {
    this.#mayRemember = true;
    this.#remember();
  }

  /** Throws again if the host has just failed to answer, so that a dry run waits for it once and not for each task. */
  throwIfSilent(): void {
    if (this.#silence && performance.now() - this.#silence.at < SILENCE_REMEMBERED_MS) throw this.#silence.error;
  }

  /** Logs in now. Throws NotYet, LoginRefused or HostKeyRefused. */
  async connect(): Promise<void> {
    await this.#connected();
  }

  /** Opens a TCP connection from the server. Throws NotYet if nothing answers there. */
  async forward(host: string, port: number): Promise<Duplex> {
    const target = hostAndPort(host, port);
    this.#hasForwarded = true;
    try {
      return await this.#open((client, done) => client.forwardOut('127.0.0.1', 0, host, port, done), false);
    } catch (error) {
      if (error instanceof IchorError) throw error;
      if (refusalCode(error) !== ADMINISTRATIVELY_PROHIBITED) {
        throw new NotYet(`${this.label} cannot reach ${target}: ${messageOf(error).replace(/^.*failure: /, '')}`);
      }
      throw new IchorError(`${this.label} may not forward to ${target}`, {
        hint: 'Set AllowTcpForwarding in its sshd.',
      });
    }
  }

  /** Starts a line in the user's login shell. Tasks use lib/clients/host instead. */
  start(line: string): Promise<Started> {
    return new Promise((resolve, reject) => {
      const open = (): Promise<ClientChannel> => this.#open((client, done) => client.exec(line, done), true);
      const use = (channel: ClientChannel): Promise<void> =>
        new Promise((release) => {
          channel.once('close', release);
          const close = (): void => {
            channel.close();
            release();
          };
          const exit = this.#exitOf(channel);
          resolve({ stdin: channel, stdout: channel, stderr: channel.stderr, exit, close, release: close });
        });
      this.#sessions.run(open, use).catch((error: unknown) => {
        if (error instanceof IchorError) return reject(error);
        const hint = refusalCode(error) === undefined ? undefined : 'Check MaxSessions in its sshd.';
        reject(new NotYet(`${this.label} opens no session: ${messageOf(error)}`, { hint }));
      });
    });
  }

  close(): void {
    this.#closing.abort();
    this.#dialling?.destroy();
    for (const client of this.#sockets.keys()) this.#drop(client);
  }

  /** The next command logs in again. What is using this login keeps it until the run ends. */
  hangUp(): void {
    if (this.#latest && this.#sessions.areIdle && !this.#hasForwarded) this.#drop(this.#latest);
    [this.#client, this.#latest] = [undefined, undefined];
  }

  #exitOf(channel: ClientChannel): Promise<number> {
    return new Promise((resolve, reject) => {
      // The code is null after a signal, and undefined if none came.
      channel.once('close', (code: number | null | undefined) => {
        if (code !== undefined) return resolve(code ?? 128);
        const hint = 'The command may have run in part or in full. Check the host, then run again.';
        reject(new ConnectionLost(`the connection to ${this.label} was lost during a command`, { hint }));
      });
    });
  }

  /** A connection that a reboot has ended only shows it when used. Nothing has run by then, so we may try again. */
  async #open(opener: Opener, dropIfSilent: boolean, again = true): Promise<ClientChannel> {
    const client = await this.#connected();
    let late = false;
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise<ClientChannel>((resolve, reject) => {
        timer = setTimeout(() => {
          late = true;
          reject(new Error(`no answer within ${OPEN_MS / 1000} s`));
        }, OPEN_MS);
        opener(client, (error, channel) => {
          if (error) return reject(error);
          // Its end is learnt from 'close'.
          channel.on('error', () => {});
          if (late) channel.resume().close();
          else resolve(channel);
        });
      });
    } catch (error) {
      if (refusalCode(error) !== undefined || (late && !dropIfSilent)) throw error;
      this.#drop(client);
      if (!again) throw error;
      return await this.#open(opener, dropIfSilent, false);
    } finally {
      clearTimeout(timer);
    }
  }

  #drop(client: Client): void {
    const socket = this.#sockets.get(client);
    if (!socket) return;
    this.#sockets.delete(client);
    if (client === this.#latest) this.#client = undefined;
    client.end();
    socket.destroy();
  }

  #connected(): Promise<Client> {
    this.#client ??= this.#logIn().catch((error: unknown) => {
      this.#dialling?.destroy();
      this.#client = undefined;
      const failure = error instanceof TransportError ? new NotYet(error.message, { cause: error }) : error;
      if (failure instanceof NotYet) this.#silence = { error: failure, at: performance.now() };
      throw failure;
    });
    return this.#client;
  }

  async #logIn(): Promise<Client> {
    const { host, port, proxy, connectTimeoutMs: timeoutMs } = this.hop;
    const { signal } = this.#closing;
    signal.throwIfAborted();
    // Loading takes a while, and the socket must not be left unheard meanwhile.
    await import('ssh2');
    const socket = await (this.via?.forward(host, port) ?? openSocket({ host, port, proxy, timeoutMs, signal }));
    this.#dialling = socket;
    const { client, newKey } = await logIn(this.hop, socket, this.warn);
    this.#dialling = undefined;
    this.#silence = undefined;
    this.#sockets.set(client, socket);
    this.#latest = client;
    for (const event of ['end', 'close', 'error'] as const) client.once(event as 'end', () => this.#drop(client));
    this.#newKey = newKey;
    this.#remember();
    return client;
  }

  #remember(): void {
    const [file] = this.hop.knownHostsFiles;
    const key = this.#newKey;
    if (!this.#mayRemember || !key || file === undefined) return;
    this.#newKey = undefined;
    try {
      rememberKey(file, this.hop.knownAs, key, this.hop.hashKnownHosts);
    } catch (error) {
      this.warn(`The host key of ${this.hop.knownAs} (${fingerprint(key)}) cannot be kept: ${messageOf(error)}`);
    }
  }
}
