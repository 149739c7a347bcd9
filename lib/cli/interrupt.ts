import { setMaxListeners } from 'node:events';
import { constants } from 'node:os';
import { IchorError } from '../common/errors.ts';

/** How long work in flight has to wind down before the process ends anyway. */
const WIND_DOWN_MS = 15_000;
/** npm passes on the Ctrl-C that the terminal has already delivered, and that is not a second one. */
const ECHO_MS = 500;

export interface Interrupt {
  signal: AbortSignal;
  /** 128 plus the signal's number, once there has been one. */
  exitCode(): number | undefined;
}

/** The first Ctrl-C stops new work, and the second ends the process. */
export function watchInterrupts(): Interrupt {
  const controller = new AbortController();
  // Every host in flight listens to both.
  setMaxListeners(0, controller.signal, process);
  let first: { code: number; at: number } | undefined;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      const code = 128 + constants.signals[name];
      if (first && performance.now() - first.at > ECHO_MS) process.exit(code);
      first ??= { code, at: performance.now() };
      controller.abort(new IchorError('interrupted'));
      setTimeout(() => process.exit(code), WIND_DOWN_MS).unref();
    });
  }
  return { signal: controller.signal, exitCode: () => first?.code };
}
