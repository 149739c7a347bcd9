import type { Unknown, Vars } from '../common/values.ts';

/**
 * A value that is worked out when something reads it, and is never rendered: `!unsafe` text, a `!vault` value, a
 * result still to be observed. It may stand at any depth. Whatever `read` throws passes through templates untouched.
 */
export class Computed {
  constructor(readonly read: () => unknown) {}
}

/** Hosts' names, which are neither templates nor secrets. Every host may read a list of thousands, so none is looked at. */
export class HostNames extends Computed {
  constructor(readonly names: () => readonly string[]) {
    super(names);
  }
}

/** A mapping whose values are fetched one at a time, such as `hostvars`. `get` gives undefined for a missing key. */
export class LazyMapping {
  constructor(
    readonly keys: () => string[],
    readonly get: (key: string) => unknown,
  ) {}
}

/** What a rendered `omit` becomes at the top level. Inside lists and mappings it is dropped. */
export const OMIT: unique symbol = Symbol.for('ichor.omit');

export interface Layer {
  values: Vars;
  /** True for what users wrote. Output of commands and APIs is false, and so is never rendered again. */
  templated: boolean;
}

/** What lookups need from the run. */
export interface LookupEnvironment {
  /** Folders in which relative paths are sought, nearest first. */
  searchPath: readonly string[];
  env: Readonly<Record<string, string | undefined>>;
  /** Reads a text file, decrypting it if it is a Vault or SOPS file. The latter cannot be a template. */
  readText(path: string, use?: 'template'): string;
  /** Runs a shell line for `lookup('pipe')` and gives its output. */
  runShell(line: string): string;
  matchHosts(pattern: string): string[];
  playbookDirectory?: string;
  /** Writes a file that only its owner can read. Absent in a dry run. */
  keepSecret?(path: string, text: string): void;
  redact?(secret: string): void;
  /** Hears that a test, such as `is file`, looks at the disk. */
  onLook?(): void;
  /** Gives what hears each value that is read from this variable, so that secrets can be redacted. */
  listenerFor?(name: string): ((value: unknown) => void) | undefined;
}

/** Variables in layers, each rendered when first used. Results are plain data, in which UNKNOWN may stand. */
export interface Scope {
  /** The variable's value, or undefined if no layer has it. */
  get(name: string): unknown;
  /** Renders every string in a value. A lone expression keeps its type. `exact` is for what becomes a variable. */
  render(value: unknown, exact?: boolean): unknown;
  /** Renders the text of a template file. */
  renderText(text: string, file: string): string | Unknown;
  /** Evaluates an expression written without braces. */
  evaluate(expression: string, exact?: boolean): unknown;
  /** Evaluates a condition, which must give a boolean. */
  test(condition: string | boolean): boolean | Unknown;
  /** All variables, as one host's entry of `hostvars`. */
  asMapping(): LazyMapping;
}
