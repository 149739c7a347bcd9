import type { RunEvent } from '../engine/index.ts';
import type { Reporter, ReportOptions } from './types.ts';

/** One JSON object a line on standard output. */
export class JsonReporter implements Reporter {
  readonly #lastProgress = new Map<string, string>();

  constructor(private readonly options: ReportOptions) {}

  report(event: RunEvent): void {
    if (event.event === 'start' || (event.event === 'call' && this.options.verbosity < 2)) return;
    if (event.event === 'progress') {
      if (this.#lastProgress.get(event.host) === event.message) return;
      this.#lastProgress.set(event.host, event.message);
    }
    const brief = event.event === 'task' && !(event.diff ?? this.options.diff);
    const shown = brief ? { ...event, changes: event.changes.map(({ diff: _, ...change }) => change) } : event;
    process.stdout.write(`${JSON.stringify(shown)}\n`);
  }

  still<T>(work: () => Promise<T>): Promise<T> {
    return work();
  }

  close(): void {}
}
