import type { RunEvent } from '../engine/index.ts';

export interface ReportOptions {
  diff: boolean;
  verbosity: number;
}

export interface Reporter {
  /** Is only given events that have been redacted. */
  report(event: RunEvent): void;
  /** Draws nothing while `work` has the terminal. */
  still<T>(work: () => Promise<T>): Promise<T>;
  close(): void;
}
