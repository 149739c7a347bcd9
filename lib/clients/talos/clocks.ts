// Talos does not backdate certificates, so a new one is refused for as long as its maker's clock is ahead.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ReadContext } from '../../sdk/index.ts';
import type { Route } from './api.ts';
import { TalosError } from './errors.ts';

const MAX_SKEW_MS = 60_000;
const PAUSE_MS = 1000;

/** Repeats a call that failed in its handshake for that reason, and so never reached the node. */
export async function despiteClocks<T>(ctx: ReadContext, { at, login }: Route, call: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + MAX_SKEW_MS;
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof TalosError) || error.failure !== 'certificate-dates') throw error;
      const { validFrom } = error;
      if (validFrom && Math.max(validFrom.getTime(), Date.now()) > deadline) {
        const seconds = Math.ceil((validFrom.getTime() - Date.now()) / 1000);
        const reason = `its clock is at least ${seconds} s ahead of this machine's, so its certificate is not valid yet`;
        throw new TalosError(`connecting to ${at.address}`, error.failure, reason);
      }
      // Otherwise it is our own certificate that the node refuses, which time only mends if that is new.
      if (!validFrom && Date.now() > Math.min(deadline, (login?.issued.getTime() ?? 0) + MAX_SKEW_MS)) throw error;
      ctx.progress(`waiting for a certificate to start: the clocks of ${at.address} and this machine differ`);
      await sleep(PAUSE_MS, undefined, { signal: ctx.signal });
    }
  }
}
