import type * as z from 'zod';
import type { Shell } from 'zx/core';
import type { Position } from '../common/errors.ts';
import type { Unknown, Vars } from '../common/values.ts';
import type { Change } from './change.ts';
import type { SecretsReader, SecretsWriter } from './secrets.ts';

export interface Variables {
  /** The rendered value, or undefined. An unknown value defers the task. */
  get(name: string): Promise<unknown>;
  /** Reads the variables that the schema names and checks them. A null counts as unset. */
  read<Schema extends z.ZodObject>(schema: Schema): Promise<z.output<Schema>>;
  /** @internal Where the inventory or `-e @FILE` sets a variable, or the part of one at this dotted path. */
  positionOf(path: string): Position | undefined;
}

/** The host on which a task acts: the `delegate_to` host if there is one, else the task's own. */
export interface Target {
  readonly name: string;
  readonly vars: Variables;
  /** The play's or task's keywords. The `ansible_*` variables outrank them. */
  readonly connection?: string;
  readonly remoteUser?: string;
  readonly become?: boolean;
  readonly becomeUser?: string;
  /** The `environment` keyword. */
  readonly environment: Readonly<Record<string, string>>;
}

export interface WaitOptions {
  timeoutMs: number;
  /** Polling starts fast and backs off to this interval. Default: one second. */
  maxIntervalMs?: number;
  /** The next step, for the error when time runs out. */
  hint?: string;
}

/** What `observe` is given. Clients made from it cannot write. */
export interface ReadContext {
  readonly host: string;
  readonly vars: Variables;
  readonly target: Target;
  /** Whether the task runs as a dry run, in which it must not wait for any machine. */
  readonly check: boolean;
  /** Whether the task is being observed for removal. */
  readonly removing: boolean;
  /** Whether the task is left out, and observed only because its result is read. Nothing will be made of its plan. */
  readonly resultOnly: boolean;
  /**
   * While `destroy` lists its work, and for a removal in a dry run: the ids of what will be gone by the time this task's turn comes.
   * Before `--replace` deletes a machine, it is observed with its own id here, to refuse what could not be made anew.
   */
  readonly leaving: ReadonlySet<string>;
  /**
   * The ids of what earlier tasks would have created or adopted by now, and have not: in a dry run all of it, and in a
   * real run what was held, deferred or failed.
   */
  readonly planned: ReadonlySet<string>;
  /** The controller's environment. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** zx's `$` on the controller: quiet, with the task's `environment`, and ended when the run is interrupted. */
  readonly $: Shell;
  /** Aborts when the run is interrupted or the task's `timeout` passes. */
  readonly signal: AbortSignal;

  /** The checked `cluster_name`, and the ownership mark made from it. */
  cluster(): Promise<{ name: string; mark: string }>;
  secrets(): Promise<SecretsReader>;
  /** Keeps a secret out of all output. */
  redact(secret: string): void;
  /** Gives the path of a 0600 file with this content, which is deleted when the run ends. */
  tempFile(content: string | Uint8Array, name?: string): Promise<string>;
  /** Makes a 0700 folder, which is deleted when the run ends. */
  tempDirectory(): Promise<string>;

  /** One value for the whole run, such as a connection. It outlives this task, so must not keep the context. */
  shared<T>(key: string, open: () => T | Promise<T>, close?: (value: T) => unknown): Promise<T>;
  /** @internal One value for the whole run that follows from its key alone, so that a rehearsal may use it too. */
  derived<T>(key: string, make: () => T | Promise<T>): Promise<T>;
  /** @internal This task's parameters for every host of its play, in order and whatever the limit. */
  fellows<Params>(): Promise<Params[]>;
  /** One read for many hosts. Forgotten whenever any task acts, and bypassed while this task applies or waits. */
  cached<T>(key: string, load: () => Promise<T>): Promise<T>;
  /** Calls `attempt` until it stops throwing NotYet, whose message shows as progress and in the timeout's error. */
  waitFor<T>(what: string, attempt: () => Promise<T>, options: WaitOptions): Promise<T>;

  /** Says what a long step is doing. Each call replaces the last. */
  progress(message: string): void;
  warn(message: string): void;
  /** Adds a line after the recap. */
  closingNote(message: string): void;
  /** Times an outside call for `--profile`, and logs it at `-vv`. `kind` groups calls; `detail` holds no secret. */
  trace<T>(kind: string, detail: string, call: () => Promise<T>): Promise<T>;

  /** Seeks a file as Ansible does: in the role's and the playbook's `folder`, then beside them. Throws if absent. */
  findFile(path: string, folder?: string): string;
  /** Reads a text file on the controller, decrypting it if it is a Vault or SOPS file. */
  readText(path: string): string;
  /** Renders a template file with the task's variables. */
  renderFile(path: string, vars?: Vars): Promise<string>;
}

/** What `apply` and `remove` are given. Writing clients demand it. */
export interface WriteContext extends ReadContext {
  readonly writable: true;
  secrets(): Promise<SecretsWriter>;
  /** @internal Gathers the target's facts, if they are still due, before anything can change them. */
  keepFacts(): Promise<void>;
}

/** How actions reach the playbook that they are in. */
export interface PlaybookAccess {
  readonly verbosity: number;
  /** @internal Whether diffs are wanted. */
  readonly diff: boolean;
  evaluate(expression: string): Promise<unknown>;
  test(condition: string | boolean): Promise<boolean | Unknown>;
  setFacts(facts: Vars): void;
  /** @internal Adds to `ansible_facts`, by the names that they have as variables. */
  addFacts(facts: Vars): void;
  /** Adds the unrendered variables of a YAML file to the host, under `name` if given, and gives them. */
  includeVars(path: string, name?: string): Vars;
  /** Gives whether anything was new, as does `addGroup`. */
  addHost(name: string, groups: readonly string[], vars: Vars): Promise<boolean>;
  /** Makes a group if it is missing, and puts it under these. */
  addGroup(name: string, parents: readonly string[]): Promise<boolean>;
  /** Asks at the terminal. Gives undefined when there is none. */
  prompt(question: string, options?: { hidden?: boolean }): Promise<string | undefined>;
  /** Removes what bears the cluster's mark but is no longer in the playbook. */
  prune(tasks: readonly string[] | undefined): Promise<{ changes: Change[]; held: Change[] }>;
}

export type CheckContext = ReadContext & { readonly playbook: PlaybookAccess };
export interface ActionContext extends WriteContext {
  readonly playbook: PlaybookAccess;
  /** @internal */
  readonly job?: Job;
}

/** What `async` and `poll` ask for. */
export interface Job {
  id: string;
  seconds: number;
  /** With 0 nobody waits for it. */
  pollSeconds: number;
}
