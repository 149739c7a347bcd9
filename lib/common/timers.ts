const LONGEST_MS = 2 ** 31 - 1;

/**
 * A delay as Node's timers can take it. They warn of one below zero, fire at once for one over 24 days, and in places
 * refuse a fraction.
 */
export function timerMs(ms: number): number {
  return Math.min(Math.max(0, Math.ceil(ms)), LONGEST_MS);
}
