import pLimit, { type LimitFunction } from 'p-limit';
import type { Play, Step } from '../playbook/types.ts';
import type { SecretsFolder } from '../secrets/types.ts';
import { Resources } from './context/cache.ts';
import { type Counts, noCounts, type TaskEvent, type TaskIdentity } from './model/events.ts';
import { inPlayOrder, type Site } from './model/frame.ts';
import type { RunOptions } from './model/options.ts';
import { type Outline, outlineOf } from './outline/outline.ts';
import { limitedHosts, tagsSelect } from './outline/selection.ts';
import { Consent } from './reconcile/consent.ts';
import type { Finding } from './reconcile/saved-plan.ts';
import type { Outcome, Resolved } from './scope/evaluate.ts';
import { surroundingsOf } from './scope/lookups.ts';
import { VariableStore } from './scope/variables.ts';

/** The last task to have dealt with a resource. */
export interface Claim {
  step: Step;
  host: string;
  params: unknown;
  outcome: Outcome;
}

/** What one run knows and has done so far. */
export class Run {
  readonly resources = new Resources();
  readonly variables: VariableStore;
  readonly consent: Consent;
  readonly forks: LimitFunction;

  readonly failedHosts = new Set<string>();
  readonly counts = new Map<string, Counts>();
  readonly inFlight = new Set<TaskIdentity>();
  readonly notes = new Set<string>();
  /** The steps that did not run, or came to no result, for one of their hosts. */
  readonly passedOver = new Set<Step>();
  readonly claims = new Map<string, Claim>();
  readonly planned = new Map<string, string[]>();
  /** In a dry run: what it found. */
  readonly findings: Finding[] = [];
  /** In destroy: what the playbook manages, in its order. */
  readonly managed: Resolved[] = [];
  /** Whether `--start-at-task` has been reached. */
  started: boolean;
  /** Whether some change that was seen has not been made, so that later tasks may find things missing. */
  incomplete = false;
  /** The machine whose restart failed, after which no other goes down. */
  failedOutage: string | undefined;

  readonly #queues = new Map<unknown, LimitFunction>();
  readonly #contest = new Map<string, () => void>();
  readonly #folders = new Map<string, SecretsFolder>();
  readonly #warned = new Set<string>();
  #outline: Outline | undefined;

  constructor(readonly options: RunOptions) {
    this.variables = new VariableStore(options, (frame) => surroundingsOf(options, frame));
    this.consent = new Consent(options);
    this.forks = pLimit(options.forks);
    this.started = options.selection.startAtTask === undefined;
  }

  get outline(): Outline {
    this.#outline ??= outlineOf(this.options.playbook);
    return this.#outline;
  }

  selects(site: Site): boolean {
    return this.started && tagsSelect(this.options.selection, site);
  }

  /** The play's hosts, and those of them that `--limit` lets through: in the play's order, and as listed. */
  hostsOf(play: Play): { all: string[]; limited: string[]; asListed: string[] } {
    const matched = this.variables.matchedHosts(play);
    const limit = limitedHosts(this.options.inventory, this.options.selection.limit);
    const asListed = limit ? matched.filter((host) => limit.has(host)) : matched;
    return { all: inPlayOrder(play, matched), limited: inPlayOrder(play, asListed), asListed };
  }

  /** Runs jobs with the same key at most `width` at a time, in the order asked. */
  inTurn<T>(key: unknown, job: () => Promise<T>, width = 1): Promise<T> {
    const queue = this.#queues.get(key) ?? pLimit(width);
    this.#queues.set(key, queue);
    return queue(job);
  }

  /** Runs jobs on one resource one at a time. `contested` settles once another job waits behind this one. */
  onResource<T>(id: string, job: (contested: Promise<void>) => Promise<T>): Promise<T> {
    this.#contest.get(id)?.();
    const contested = new Promise<void>((resolve) => this.#contest.set(id, resolve));
    return this.inTurn(`id ${id}`, () => job(contested));
  }

  secrets(cluster: string): SecretsFolder {
    const folder = this.#folders.get(cluster) ?? this.options.openSecrets(cluster);
    this.#folders.set(cluster, folder);
    return folder;
  }

  report(event: TaskEvent): void {
    const counts = this.counts.get(event.host) ?? noCounts();
    counts[event.status] += 1;
    this.counts.set(event.host, counts);
    this.options.emit(event);
  }

  warn(message: string): void {
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    this.options.emit({ event: 'warning', message });
  }

  async close(): Promise<void> {
    await this.resources.close();
    for (const folder of this.#folders.values()) await folder.unlock();
  }
}
