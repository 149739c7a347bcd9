import { isLive, type Paint, seconds, withoutControls, wrap } from './style.ts';

interface Activity {
  host: string;
  since: number;
  message?: string;
  /** In a pipe: what was last printed for it, and when. */
  printed?: { message: string; at: number };
}

const QUIET_MS = 1000;
const LIVE_LINES = 6;
const PIPE_QUIET_MS = 3000;
const PIPE_REPEAT_MS = 15_000;

/** Prints lines, with what is going on now redrawn beneath them. In a pipe, long waits get an occasional plain line. */
export class Screen {
  readonly #activities = new Map<string, Activity>();
  readonly #live: boolean;
  readonly #timer: NodeJS.Timeout;
  #drawn = 0;
  #paused = false;

  constructor(
    private readonly stream: NodeJS.WriteStream,
    private readonly paint: Paint,
    /** Called before a wait is shown, so that its task's heading comes first. */
    private readonly beforeWaits: () => void,
  ) {
    this.#live = isLive(stream);
    this.#timer = setInterval(() => (this.#live ? this.#redraw() : this.#printWaits()), 250).unref();
  }

  print(text: string): void {
    this.printAsIs(this.stream.isTTY ? wrap(text, (this.stream.columns || 80) - 1) : text);
  }

  /** For what users copy, such as a command. */
  printAsIs(text: string): void {
    this.stream.write(`${this.#erasure()}${text}\n`);
  }

  begin(host: string): void {
    this.#activities.set(host, { host, since: performance.now() });
  }

  update(host: string, message: string): void {
    const activity = this.#activities.get(host);
    if (activity) activity.message = withoutControls(message).replace(/\s+/g, ' ');
  }

  end(host: string): void {
    this.#activities.delete(host);
  }

  /** Keeps the screen still while the user is asked something. */
  async still<T>(work: () => Promise<T>): Promise<T> {
    this.beforeWaits();
    this.stream.write(this.#erasure());
    this.#paused = true;
    return work().finally(() => {
      this.#paused = false;
    });
  }

  close(): void {
    clearInterval(this.#timer);
    if (this.#drawn > 0) this.stream.write(this.#erasure());
  }

  #erasure(): string {
    const lines = this.#drawn;
    this.#drawn = 0;
    return lines > 0 ? `\u001b[${lines}F\u001b[J` : '';
  }

  #olderThan(ms: number): Activity[] {
    return [...this.#activities.values()].filter(({ since }) => performance.now() - since > ms);
  }

  /** One line for each message, however many hosts share it. */
  #lines(activities: readonly Activity[]): string[] {
    const groups = new Map<string, Activity[]>();
    for (const activity of activities) {
      const message = activity.message ?? 'working';
      groups.set(message, [...(groups.get(message) ?? []), activity]);
    }
    const lines = [...groups].map(([message, group]) => {
      const who = group.length > 3 ? `${group.length} hosts` : group.map(({ host }) => host).join(', ');
      return `  ${seconds(performance.now() - Math.min(...group.map(({ since }) => since)))} [${who}] ${message}`;
    });
    return lines.length > LIVE_LINES
      ? [...lines.slice(0, LIVE_LINES - 1), `  and ${lines.length - LIVE_LINES + 1} more`]
      : lines;
  }

  #redraw(): void {
    if (this.#paused) return;
    const lines = this.#lines(this.#olderThan(QUIET_MS));
    if (lines.length === 0 && this.#drawn === 0) return;
    if (lines.length > 0) this.beforeWaits();
    // A line that wrapped could not be erased.
    const width = (this.stream.columns || 80) - 1;
    const fitted = lines.map((line) => (line.length > width ? `${line.slice(0, width - 3)}...` : line));
    this.stream.write(this.#erasure() + fitted.map((line) => `${this.paint.dim(line)}\n`).join(''));
    this.#drawn = lines.length;
  }

  #printWaits(): void {
    const now = performance.now();
    const due = this.#olderThan(PIPE_QUIET_MS).filter(({ message, printed }) => {
      if (message === undefined || this.#paused) return false;
      return !printed || now - printed.at > (printed.message === message ? 4 : 1) * PIPE_REPEAT_MS;
    });
    if (due.length === 0) return;
    this.beforeWaits();
    for (const activity of due) activity.printed = { message: activity.message ?? '', at: now };
    this.print(this.#lines(due).join('\n'));
  }
}
