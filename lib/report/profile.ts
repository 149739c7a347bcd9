import type { RunEvent } from '../engine/index.ts';

const ROWS = 12;

/** Where a run's time went: each task from its first host's start to its last one's end, and the outside calls. */
export class Profile {
  readonly #tasks = new Map<string, { start: number; end: number }>();
  readonly #calls = new Map<string, { count: number; ms: number; longest: number }>();
  #firstEvent: number | undefined;

  record(event: RunEvent): void {
    const now = performance.now();
    this.#firstEvent ??= now;
    if (event.event === 'task') {
      const span = this.#tasks.get(event.task);
      this.#tasks.set(event.task, { start: Math.min(span?.start ?? now, now - event.ms), end: now });
    }
    if (event.event === 'call') {
      const { count = 0, ms = 0, longest = 0 } = this.#calls.get(event.kind) ?? {};
      this.#calls.set(event.kind, { count: count + 1, ms: ms + event.ms, longest: Math.max(longest, event.ms) });
    }
  }

  format(): string {
    const time = (ms: number): string => `${(ms / 1000).toFixed(2)} s`.padStart(10);
    const tasks = [...this.#tasks]
      .map(([name, { start, end }]) => ({ name, ms: end - start }))
      .sort((a, b) => b.ms - a.ms);
    const calls = [...this.#calls].sort(([, a], [, b]) => b.ms - a.ms);
    return [
      '',
      `PROFILE${time(performance.now())} in all, ${Math.round(process.resourceUsage().maxRSS / 1024)} MB at most`,
      `${time(this.#firstEvent ?? 0)}  start-up, loading and validation`,
      ...tasks.slice(0, ROWS).map(({ name, ms }) => `${time(ms)}  ${name}`),
      ...(calls.length > 0 ? ['', 'Outside calls (they overlap, and include time in a queue)'] : []),
      ...calls.map(
        ([kind, { count, ms, longest }]) => `${time(ms)}  ${count} x ${kind}, the longest ${time(longest).trim()}`,
      ),
    ].join('\n');
  }
}
