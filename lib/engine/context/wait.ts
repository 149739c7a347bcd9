import { IchorError } from '../../common/errors.ts';
import type { WaitOptions } from '../../sdk/context.ts';
import { NotYet } from '../../sdk/errors.ts';

interface Waiter {
  signal: AbortSignal;
  progress(message: string): void;
}

/** A watch on a machine that has lost its power says nothing. */
const LONGEST_WATCH_MS = 5000;

function duration(ms: number): string {
  return ms >= 120_000 ? `${Math.round(ms / 60_000)} min` : `${Number((ms / 1000).toFixed(1))} s`;
}

export async function waitFor<T>(
  { signal, progress }: Waiter,
  what: string,
  attempt: () => Promise<T>,
  { timeoutMs, maxIntervalMs = 1000, hint }: WaitOptions,
): Promise<T> {
  const { default: pRetry } = await import('p-retry');
  const deadline = performance.now() + timeoutMs;
  let last: NotYet | undefined;
  const whenChanged = async (): Promise<T> => {
    const left = deadline - performance.now();
    if (left > 0) await last?.changed?.(Math.min(left, LONGEST_WATCH_MS));
    return attempt();
  };
  try {
    return await pRetry(whenChanged, {
      retries: Number.POSITIVE_INFINITY,
      minTimeout: Math.min(20, maxIntervalMs),
      maxTimeout: maxIntervalMs,
      factor: 1.5,
      maxRetryTime: timeoutMs,
      signal,
      shouldRetry: ({ error }) => error instanceof NotYet,
      onFailedAttempt({ error }): void {
        last = error instanceof NotYet ? error : undefined;
        if (last) progress(`waiting for ${what}: ${last.message}`);
      },
    });
  } catch (error) {
    if (!(error instanceof NotYet)) throw error;
    throw new IchorError(`gave up waiting for ${what} after ${duration(timeoutMs)}: ${error.message}`, {
      hint: error.hint ?? hint,
      cause: error,
    });
  }
}
