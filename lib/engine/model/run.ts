// A run and its invocations refer to each other, so they are declared together.

import type { LimitFunction } from 'p-limit';
import type { Unknown, Vars } from '../../common/values.ts';
import type { Play, Step, TaskStep } from '../../playbook/types.ts';
import type { Job, ReadContext } from '../../sdk/context.ts';
import type { LockStore } from '../../sdk/lock-store.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import type { SecretsFolder } from '../../secrets/types.ts';
import type { Scope } from '../../template/types.ts';
import type { Counts, TaskEvent, TaskIdentity } from './events.ts';
import type { Frame, FramedStep, HostFrame } from './frame.ts';
import type { RunOptions } from './options.ts';
import type { Outcome, ResourceChange } from './outcome.ts';
import type { Outline } from './outline.ts';
import type { Finding } from './plan.ts';

/**
 * Why a task is invoked. `observe` only gives its result, with no write and no event. `remove` takes away what the
 * playbook names, and `prune` what it no longer names, which is therefore not this host's.
 */
type Purpose = 'apply' | 'observe' | 'remove' | 'prune';

/** One step on one host, for one item of its loop. */
export interface Invocation<Kind extends Step = TaskStep> {
  run: Run;
  host: string;
  step: Kind;
  frame: Frame;
  purpose: Purpose;
  lazyResults?: LazyResults;
  /** The results being observed that led here, to catch one that needs itself. */
  observing?: readonly string[];
  /** The other hosts that are at this step with this one. */
  peers?: Peers;
  /** With `run_once`: all the hosts that get its result and the facts which it sets. */
  sharedWith?: readonly string[];
  job?: Job;
  /** Each change is noted here as it is made, so that no later failure can lose it. */
  made?: ResourceChange[];
}

export interface Peers {
  /** Settles when the hosts listed before this one have finished the step. */
  earlier(): Promise<unknown>;
  /** All that are at the step, as listed. */
  hosts: readonly string[];
  /** Settles when these have finished the step. Meanwhile this host takes up none of the forks. */
  finished(hosts: readonly string[]): Promise<unknown>;
  /** Plans the step for every host, once, and gives the first host that could not be planned. */
  planAllHosts(): Promise<string | undefined>;
}

/** An invocation of a task whose parameters are known. */
export interface Resource {
  invocation: Invocation;
  definition: TaskDefinition;
  params: unknown;
  id: string;
  /** Settles once another invocation waits for this resource. */
  contested?: Promise<void>;
}

/** Results that a host has not registered yet, for code that must look further down the playbook. */
export type LazyResults = (host: string) => Vars;

/** Who is in the play that is running. */
export interface PlayProgress {
  all: string[];
  active(): string[];
  batch(): string[];
  /** The batch as it began. */
  members: readonly string[];
}

/** A play's gathering of facts, and when Ansible would have done it. */
export interface FactsDue extends FramedStep<TaskStep> {
  since: number;
}

/** What is in hosts' `ansible_facts`. */
export interface Facts {
  expect(host: string, due: FactsDue): void;
  add(host: string, facts: Vars, by: Step): void;
  clear(host: string): void;
  /** Gathers those that are due. A host that cannot be asked is tried once on each kind of occasion. */
  keep(host: string, occasion: string): Promise<void>;
}

export interface RunVariables {
  readonly gathered: Facts;
  /** What tasks' `provide` gave. It outranks everything, as a bastion must replace the way to the bastion. */
  readonly provided: Vars;
  progress: PlayProgress;
  /** What `register` and `set_fact` gave the host. */
  facts(host: string): Vars;
  /** What `include_vars` gave the host. */
  included(host: string): Vars;
  scope(host: string | undefined, frame: Frame, lazyResults?: LazyResults): Scope;
  /** The play's hosts in the play's order. */
  playHosts(play: Play): string[];
  /** The play's hosts in the inventory's order. */
  matchedHosts(play: Play): string[];
  /** Takes over what another run's hosts have learnt. */
  inherit(other: RunVariables): void;
  /** The hosts that have learnt anything. */
  learners(): string[];
}

export interface Cache extends Pick<ReadContext, 'shared' | 'derived' | 'cached' | 'tempFile' | 'tempDirectory'> {
  has(sharedKey: string): boolean;
  forgetReads(): void;
}

/** The last task to have dealt with a resource. */
interface Claim {
  step: Step;
  host: string;
  params: unknown;
  outcome: Outcome;
}

/** What a dry run found for one invocation. */
export interface Foreseen {
  invocation: Invocation<Step>;
  outcome: Outcome;
  event: TaskEvent;
  /** For what the check of the whole plan found: the part of the plan that it is about. */
  about?: Foreseen;
}

/** The rest of a run, as a dry run from its first change sees it. */
export interface Forecast {
  foreseen: Foreseen[];
  /** The failures that the run is sure to meet. */
  refusals: TaskEvent[];
  /** Some failure may be only the dry run's, so the rest is planned again once more of the run is done. */
  inDoubt: boolean;
}

/** Why a run ends before its first write. */
export interface Halt {
  status: 'held' | 'deferred';
  reason: string;
  refusals?: TaskEvent[];
  error?: unknown;
}

export interface StepResult {
  /** The failed hosts, each with its result. */
  failures: Map<string, Vars | Unknown>;
  /** The handlers that each host notified. */
  notified: Map<string, string[]>;
  /** The hosts whose `when` was false. */
  skipped: Set<string>;
}

/** A step that these hosts have been through. */
export interface StepDone {
  step: TaskStep;
  hostFrames: readonly HostFrame[];
  result: StepResult;
}

/** The calls that go from a lower folder of the engine to a higher one. */
export interface UpwardCalls {
  /** Works out a task's result with no write and no event. `obstacle` is what deferred it. */
  observe(invocation: Invocation): Promise<{ registered: Vars | Unknown; error?: unknown; obstacle?: unknown }>;
  /** Removes what these tasks, or all of the playbook's, made and the playbook no longer names. */
  prune(invocation: Invocation, tasks: readonly string[] | undefined): Promise<Pick<Outcome, 'changes' | 'held'>>;
  /** Plans the run from this invocation's step to its end, with no write and no event. */
  rehearse(invocation: Invocation): Promise<Forecast>;
}

/** What one run knows and has done so far. */
export interface Run extends UpwardCalls {
  readonly options: RunOptions;
  readonly outline: Outline;
  readonly variables: RunVariables;
  readonly cache: Cache;
  readonly forks: LimitFunction;
  /** Set in the dry run that a run makes of its own rest. It counts the reads of what only the run could tell. */
  readonly rehearsal: { guesses: number; lender?: Cache } | undefined;
  /** Aborts when the run is interrupted or loses a lock. */
  readonly signal: AbortSignal;

  readonly failedHosts: Set<string>;
  readonly counts: Map<string, Counts>;
  readonly inFlight: Set<TaskIdentity>;
  readonly notes: Set<string>;
  /** The steps that did not run, or came to no result, for one of their hosts. */
  readonly passedOver: Set<Step>;
  /** By resource id. */
  readonly claims: Map<string, Claim>;
  /** By resource id: what it adds to `ctx.planned`. */
  readonly planned: Map<string, string[]>;
  /** The ids that the tasks so far have declared absent. */
  readonly absent: Set<string>;
  /** What was said at the terminal, by the change's key. */
  readonly answers: Map<string, boolean>;
  /** In a dry run: what it found. */
  readonly findings: Finding[];
  readonly foreseen: Foreseen[];
  /** The steps that have run, in order. */
  readonly journal: StepDone[];
  /** By resource id: what was changed during an earlier task's outage, and is yet to be reported. */
  readonly madeAhead: Map<string, Invocation>;
  /** In destroy: what the playbook manages, in its order. */
  readonly managed: Resource[];
  /** Whether `--start-at-task` has been reached. */
  started: boolean;
  /** Whether tasks may find things missing, since some change that was seen has not been made. */
  incomplete: boolean;
  /** An adoption changes only a mark, so a dry run of a build goes on to show what would follow it. */
  assumesAdoption: boolean;
  /** The machine whose restart failed, after which no other goes down. */
  failedOutage: string | undefined;
  /** The machines that are stopped on purpose. */
  readonly parked: Set<string>;
  /** A change had to be taken back, which fails its step for every host. */
  tookBack: boolean;
  /** Whether the rest is planned before the first write. */
  plansAhead: boolean;
  /** The latest plan of the rest, with the length that the journal had then. */
  forecast: (Forecast & { at: number }) | undefined;
  halt: Halt | undefined;

  /** Runs jobs with the same key at most `width` at a time, in the order asked. */
  queue(key: unknown, width?: number): LimitFunction;
  /** Runs jobs on one resource one at a time. `contested` settles once another job waits behind this one. */
  onResource<T>(id: string, job: (contested: Promise<void>) => Promise<T>): Promise<T>;
  secrets(cluster: string): SecretsFolder;
  /** Those that it has opened, by cluster. */
  readonly folders: ReadonlyMap<string, SecretsFolder>;
  /** Holds a cluster's lock until the run ends. Losing it aborts `signal`. */
  lock(cluster: string): Promise<void>;
  /** Holds a lock at a target until `releaseTargets` or the run's end. Losing it aborts `signal`. */
  lockTarget(store: LockStore, cluster: string): Promise<void>;
  releaseTargets(): Promise<void>;
  /** Throws if the run has been interrupted, or has lost a lock since its last heartbeat. */
  requireGoing(): void;
  report(event: TaskEvent): void;
  warn(message: string): void;
}
