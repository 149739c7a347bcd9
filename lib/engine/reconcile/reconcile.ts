import { IchorError } from '../../common/errors.ts';
import { isMapping, UNKNOWN } from '../../common/values.ts';
import { type Change, changeKey, createsResource } from '../../sdk/change.ts';
import type { ReadContext } from '../../sdk/context.ts';
import { type Contexts, contextsFor } from '../context/context.ts';
import { type Outcome, outcomeOf, type Resolved } from '../scope/evaluate.ts';
import type { Verdict } from './consent.ts';
import { duringOutage, outageOf } from './outage.ts';

/** Applying may bring another change to light, such as a hot-plug that now needs a restart. */
const MAX_ROUNDS = 3;

export interface Look {
  actual: unknown;
  changes: Change[];
}

export interface ConvergeOptions {
  /** Remove the resource, whatever its parameters say. */
  remove?: boolean;
  /** No guard runs, as when the whole cluster is going. */
  unguarded?: boolean;
  /** The only changes that may be made, by key. */
  only?: ReadonlySet<string>;
  /** The ids of what a dry run would have removed by now. */
  leaving?: ReadonlySet<string>;
}

export function wantsAbsent({ definition, params }: Resolved): boolean {
  return definition.remove !== undefined && isMapping(params) && params.state === 'absent';
}

export async function look({ definition, params, id }: Resolved, ctx: ReadContext, applied?: unknown): Promise<Look> {
  const actual = await definition.observe(params, ctx, applied);
  if (!ctx.removing) return { actual, changes: definition.plan(params, actual) };
  if (definition.planRemoval) return { actual, changes: definition.planRemoval(params, actual) };
  if (actual === undefined || actual === null) return { actual, changes: [] };
  const machine = definition.machine?.(params);
  return { actual, changes: [{ action: 'delete', resource: id, risk: 'destroy', ...(machine && { machine }) }] };
}

/** Brings one resource to what is wanted: observe, plan, get consent, apply, and observe again to verify. */
class Convergence {
  readonly applied: Change[] = [];
  #isReady = false;
  #returned: unknown;

  constructor(
    private readonly task: Resolved,
    private readonly contexts: Contexts,
    private readonly options: ConvergeOptions,
    private seen: Look,
  ) {}

  async run(): Promise<Outcome> {
    let verdict = await this.#decide();
    for (let round = 0; verdict.approved.length > 0; round += 1) {
      if (round === MAX_ROUNDS) throw unverified(this.task, verdict.approved);
      if (outageOf(verdict.approved)) await this.#applyInTurn();
      else await this.#apply(verdict.approved);
      verdict = await this.#decide();
    }
    await this.#ready();

    const { definition, params } = this.task;
    const { held, reason } = verdict;
    const result = definition.result?.(params, this.seen.actual, held, this.#returned) ?? {};
    const status = held.length > 0 ? 'held' : this.applied.length > 0 ? 'changed' : 'ok';
    return outcomeOf(status, { changes: this.applied, held, reason, result });
  }

  async #decide(): Promise<Verdict> {
    const { changes } = this.seen;
    if (changes.length === 0) return { approved: [], held: [] };
    const { run } = this.task.call;
    const { only } = this.options;
    if (only && changes.some((change) => !only.has(changeKey(change)))) {
      return { approved: [], held: changes, reason: 'it changed after it was listed; run again' };
    }
    const verdict = await run.consent.decide(this.task, changes, this.contexts.read.removing);
    if (run.failedOutage === undefined || !outageOf(verdict.approved)) return verdict;
    return { approved: [], held: changes, reason: `nothing else goes down after ${run.failedOutage} failed` };
  }

  async #applyInTurn(): Promise<void> {
    const { call, contested } = this.task;
    if (this.options.unguarded) return this.#apply((await this.#decide()).approved);
    // An earlier host that waits for this very resource would never finish.
    await Promise.race([call.peers?.earlier(), ...(contested ? [contested] : [])]);
    await call.run.inTurn('outage', async () => {
      // The turn may have been minutes in coming.
      this.seen = await look(this.task, this.contexts.fresh());
      const { approved } = await this.#decide();
      if (approved.length === 0) return;
      await duringOutage(call, this.task.id, outageOf(approved), async () => {
        await this.#apply(approved);
        await this.#ready();
      });
    });
  }

  async #apply(changes: Change[]): Promise<void> {
    const { call, definition, params } = this.task;
    const ctx = await this.contexts.write();
    ctx.signal.throwIfAborted();
    const work = { actual: this.seen.actual, changes };
    try {
      this.#returned = await (ctx.removing
        ? definition.remove?.(params, work, ctx)
        : definition.apply(params, work, ctx));
    } finally {
      call.run.resources.forgetReads();
    }
    this.applied.push(...changes);
    this.#isReady = false;

    this.seen = await look(this.task, this.contexts.read, this.#returned);
    const made = new Set(changes.map(changeKey));
    const remaining = this.seen.changes.filter((change) => made.has(changeKey(change)));
    if (remaining.length > 0) throw unverified(this.task, remaining);
  }

  async #ready(): Promise<void> {
    const { definition, params } = this.task;
    const { actual, changes } = this.seen;
    if (!definition.ready || this.#isReady || this.contexts.read.removing) return;
    // What is missing or not ours cannot become ready.
    if (changes.some((change) => change.risk === 'adopt' || createsResource(change))) return;
    this.seen = { changes, actual: (await definition.ready(params, actual, this.contexts.fresh(), changes)) ?? actual };
    this.#isReady = true;
  }
}

function unverified({ id }: Resolved, remaining: readonly Change[]): IchorError {
  const what = remaining.map(({ action, resource, field }) => `${action} ${field ?? resource}`).join(', ');
  return new IchorError(`${id} still differs after the change was applied (${what})`, {
    hint: 'Something else may be changing it, or the system stores the value in another form. Compare with --check.',
  });
}

export async function converge(task: Resolved, options: ConvergeOptions = {}): Promise<Outcome> {
  const { call, definition, params } = task;
  const contexts = await contextsFor(call, {
    removing: options.remove || wantsAbsent(task),
    leaving: options.leaving,
    id: task.id,
  });
  const seen = await look(task, contexts.read);
  const { actual, changes } = seen;
  if (!call.silent && !contexts.read.removing) {
    const coming = changes.filter((change) => createsResource(change) || change.risk === 'adopt');
    const names = coming.length > 0 ? [task.id, ...coming.map(({ resource }) => resource)] : [];
    call.run.planned.set(task.id, [
      ...names,
      ...(changes.length > 0 ? (definition.plannedAs?.(params, actual) ?? []) : []),
    ]);
  }
  if (contexts.check) {
    // An adoption changes only a mark, so a dry run goes on to show what would follow it.
    const { check, destroy } = call.run.options;
    const unapplied = check && !destroy ? changes.filter(({ risk }) => risk !== 'adopt') : changes;
    const result = definition.result?.(params, actual, unapplied) ?? {};
    return outcomeOf(changes.length > 0 ? 'changed' : 'ok', { changes, result });
  }

  const blocker = definition.machine && changes.some(createsResource) ? await call.peers?.survey() : undefined;
  if (blocker !== undefined) {
    return outcomeOf('deferred', { result: UNKNOWN, reason: `no machine is made until ${blocker} can be planned` });
  }

  const convergence = new Convergence(task, contexts, options, seen);
  try {
    return await convergence.run();
  } catch (error) {
    return outcomeOf('failed', { changes: convergence.applied, error });
  }
}

/** `--replace`: removes the host's machine, with consent, and makes it anew. */
export async function replace(task: Resolved): Promise<Outcome> {
  const removal = await converge(task, { remove: true });
  if (removal.status === 'failed') return removal;
  if (removal.status === 'held') return { ...removal, result: UNKNOWN };
  const creation: Change = { action: 'create', resource: task.id, risk: 'safe' };
  if (removal.status === 'changed' && task.call.run.options.check) {
    return { ...removal, changes: [...removal.changes, creation], result: UNKNOWN };
  }
  // A saved plan lists the new machine without its fields, since a dry run cannot observe its absence.
  const call = { ...task.call, frame: { ...task.call.frame, unforeseen: true } };
  const made = await converge({ ...task, call });
  return { ...made, changes: [...removal.changes, ...made.changes] };
}
