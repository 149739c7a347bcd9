import { setTimeout as sleep } from 'node:timers/promises';
import type * as z from 'zod';
import { type ActionResult, IchorError, NotYet, type ReadContext, seconds } from '../../../lib/sdk/index.ts';
import { stopwatch } from './timing.ts';

export const waitParams = {
  delay: seconds.default(0).describe('Seconds to wait before the first try.'),
  sleep: seconds.default(1).describe('The most seconds between tries.'),
  connect_timeout: seconds.default(5).describe('The most seconds for one try.'),
};

type Timing = z.output<z.ZodObject<typeof waitParams>> & { timeout: number };

export async function pause(ctx: ReadContext, duration: number): Promise<void> {
  if (duration === 0) return;
  ctx.progress(`pausing for ${duration} s`);
  await sleep(duration * 1000, undefined, { signal: ctx.signal });
}

/** Tries until `attempt` stops throwing NotYet. Running out of time is a failed result, which `register` can read. */
export async function poll(
  ctx: ReadContext,
  what: string,
  timing: Timing,
  attempt: () => Promise<ActionResult>,
): Promise<ActionResult> {
  const stop = stopwatch();
  await pause(ctx, timing.delay);
  try {
    const options = { timeoutMs: timing.timeout * 1000, maxIntervalMs: Math.max(50, timing.sleep * 1000) };
    return { ...(await ctx.waitFor(what, attempt, options)), elapsed: stop().elapsed };
  } catch (error) {
    if (!(error instanceof IchorError && error.cause instanceof NotYet)) throw error;
    return { failed: true, msg: error.message, hint: error.hint, elapsed: stop().elapsed };
  }
}
