import { problemsOf } from '../common/errors.ts';

export interface Finding {
  level: 'ok' | 'warning' | 'problem';
  topic: string;
  message: string;
  /** How to mend it. */
  hint?: string;
}

/** What `ichor doctor` has found. Many hosts lead to the same finding, which is shown once. */
export class Findings {
  readonly #seen = new Map<string, Finding>();

  constructor(private readonly show: (finding: Finding) => void) {}

  add(level: Finding['level'], topic: string, message: string, hint?: string): void {
    if (this.#seen.has(message)) return;
    const finding = { level, topic, message, hint };
    this.#seen.set(message, finding);
    this.show(finding);
  }

  fail(topic: string, error: unknown): void {
    for (const { message, hint } of problemsOf(error)) this.add('problem', topic, message, hint);
  }

  /** Gives what the work gives, or notes why it failed. */
  async attempt<T>(topic: string, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.fail(topic, error);
      return undefined;
    }
  }

  /** Notes what the check says is well, or why it failed. */
  async check(topic: string, work: () => Promise<string>): Promise<void> {
    const message = await this.attempt(topic, work);
    if (message !== undefined) this.add('ok', topic, message);
  }

  count(level: Finding['level']): number {
    return [...this.#seen.values()].filter((finding) => finding.level === level).length;
  }
}
