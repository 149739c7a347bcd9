import pLimit from 'p-limit';
import type { ClientChannel } from 'ssh2';
import { refusalCode } from './errors.ts';

/** sshd allows ten a connection by default. */
const MAX_SESSIONS = 8;
const PATIENCE_MS = 10_000;

type Open = () => Promise<ClientChannel>;

/**
 * Shares out one connection's sessions. A server does not tell its limit, and is late in counting a session as over,
 * so a refusal means "wait". Nothing has run by then.
 */
export class Sessions {
  readonly #places = pLimit(MAX_SESSIONS);
  /** One asks again at a time, since sshd logs each refusal. */
  readonly #refused = pLimit(1);
  #inUse = 0;
  #lastEndedAt = 0;

  constructor(private readonly closing: AbortSignal) {}

  get areIdle(): boolean {
    return this.#places.activeCount === 0;
  }

  /** Opens a session, which counts as in use until `use` settles. */
  run(open: Open, use: (channel: ClientChannel) => Promise<void>): Promise<void> {
    return this.#places(async () => {
      const channel = await open().catch((error: unknown) => {
        if (refusalCode(error) === undefined) throw error;
        const refusedAt = performance.now();
        return this.#refused(() => this.#openAgain(open, refusedAt));
      });
      this.#inUse += 1;
      try {
        await use(channel);
      } finally {
        this.#inUse -= 1;
        this.#lastEndedAt = performance.now();
      }
    });
  }

  /** While a session of ours is in use, its command's deadline bounds this wait too. */
  async #openAgain(open: Open, refusedAt: number): Promise<ClientChannel> {
    const { default: pRetry } = await import('p-retry');
    const mayComeFree = (): boolean =>
      this.#inUse > 0 || performance.now() - Math.max(refusedAt, this.#lastEndedAt) < PATIENCE_MS;
    return pRetry(open, {
      retries: Number.POSITIVE_INFINITY,
      minTimeout: 5,
      maxTimeout: 500,
      signal: this.closing,
      shouldRetry: ({ error }) => refusalCode(error) !== undefined && mayComeFree(),
    });
  }
}
