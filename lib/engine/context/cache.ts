import { rmSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { makeTempFolder } from '../../common/temp-folder.ts';
import { writing } from '../../common/unwritable.ts';
import { remember } from '../../common/values.ts';
import type { Cache } from '../model/run.ts';

/** What tasks share for the length of one run: connections, reads and temporary files. */
export class RunCache implements Cache {
  readonly #shared = new Map<string, Promise<unknown>>();
  readonly #reads = new Map<string, Promise<unknown>>();
  readonly #closers: (() => unknown)[] = [];
  readonly #lent = new Set<Promise<unknown>>();
  #tempRoot: string | undefined;

  /** A rehearsal keeps its tasks' notes apart. It shares its run's files, derived values and open connections. */
  constructor(private readonly lender?: Cache) {}

  has(key: string): boolean {
    return this.#shared.has(key);
  }

  shared<T>(key: string, open: () => T | Promise<T>, close?: (value: T) => unknown): Promise<T> {
    if (close && this.lender?.has(key)) return this.lender.shared(key, open, close);
    return remember(this.#shared, key, async () => {
      const value = await open();
      if (close) this.#closers.push(() => close(value));
      return value;
    }) as Promise<T>;
  }

  derived<T>(key: string, make: () => T | Promise<T>): Promise<T> {
    if (!this.lender) return this.shared(key, make);
    const value = this.lender.derived(key, make);
    this.#lent.add(value);
    return value;
  }

  cached<T>(key: string, load: () => Promise<T>): Promise<T> {
    return remember(this.#reads, key, load) as Promise<T>;
  }

  forgetReads(): void {
    this.#reads.clear();
  }

  tempDirectory(): Promise<string> {
    if (this.lender) return this.lender.tempDirectory();
    if (this.#tempRoot === undefined) {
      this.#tempRoot = makeTempFolder();
      // A second Ctrl-C exits without `close`, and must leave no secret behind either.
      process.once('exit', this.#removeTemp);
    }
    return mkdtemp(join(this.#tempRoot, 't'));
  }

  async tempFile(content: string | Uint8Array, name = 'file'): Promise<string> {
    const path = join(await this.tempDirectory(), basename(name));
    await writing(path, () => writeFile(path, content, { mode: 0o600 }));
    return path;
  }

  async close(): Promise<void> {
    // The run will want these, so they must not be cut short.
    await Promise.allSettled(this.#lent);
    for (const close of this.#closers.splice(0).reverse()) await Promise.allSettled([(async () => close())()]);
    process.off('exit', this.#removeTemp);
    this.#removeTemp();
  }

  readonly #removeTemp = (): void => {
    if (this.#tempRoot !== undefined) rmSync(this.#tempRoot, { recursive: true, force: true });
  };
}
