import type { Shell } from 'zx/core';
import type { Vars } from '../../common/values.ts';
import type { Inventory } from '../../inventory/types.ts';
import type { Playbook, SourceFiles } from '../../playbook/types.ts';
import type { Change, Risk } from '../../sdk/change.ts';
import type { Definition } from '../../sdk/task.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { SecretsFolder } from '../../secrets/types.ts';
import type { RunEvent } from './events.ts';
import type { SavedPlan } from './plan.ts';

/**
 * How far a dry run of a task tells what the run would do. `whole`: it allows for what earlier tasks would have done, and
 * later ones for it. `alone`: only while nothing comes before it. `none`: it acts on hosts, as a command does.
 */
export type Foresight = 'whole' | 'alone' | 'none';

export interface Catalog {
  /** Whether it also loads Ansible's modules, as `ansible.legacy.NAME`. */
  readonly bridges: boolean;
  load(name: string): Promise<Definition>;
  foresight(definition: Definition): Foresight;
}

export interface Terminal {
  /** Questions are asked one at a time. */
  ask(question: string, options?: { hidden?: boolean }): Promise<string>;
  /** Shows these changes, and gives the answer to the question. */
  askAbout(changes: readonly Change[], question: string): Promise<string>;
}

export interface Selection {
  tags: string[];
  skipTags: string[];
  limit?: string;
  startAtTask?: string;
}

/** One word of `--allow`: a risk, perhaps for one machine alone. */
export interface Allowance {
  risk: Risk;
  machine?: string;
}

/** Everything that a run is given. The engine reaches the outside world through nothing else. */
export interface RunOptions {
  playbook: Playbook;
  inventory: Inventory;
  catalog: Catalog;
  files: SourceFiles;
  selection: Selection;

  check: boolean;
  destroy: boolean;
  diff: boolean;
  failOnDrift: boolean;
  forks: number;
  verbosity: number;
  allow: Allowance[];
  replace: string[];
  /** How long to wait for a lock that another run holds. */
  lockWaitMs: number;
  /** Bounds what the run may change, and is consent for it. */
  plan?: SavedPlan;

  /** Unrendered `-e` variables. */
  extraVars: Vars;
  /** The answers to each play's `vars_prompt`, by its place among the plays. */
  prompted?: readonly Vars[];
  /** Variables that outrank even those. */
  overrides: Vars;
  env: Record<string, string | undefined>;
  /** Variables whose values are redacted, by name. */
  secretVariables: RegExp;

  redactor: Redactor;
  openSecrets(cluster: string): SecretsFolder;
  shell(options: { env: Record<string, string | undefined>; signal: AbortSignal }): Shell;
  /** Absent when nobody can be asked. */
  terminal?: Terminal;
  signal: AbortSignal;
  emit(event: RunEvent): void;
}

/** What a command that runs no task is given. */
export type SessionOptions = Omit<
  RunOptions,
  'destroy' | 'diff' | 'failOnDrift' | 'forks' | 'verbosity' | 'allow' | 'replace' | 'lockWaitMs'
>;
