import { IchorError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import type { BlockStep, IncludeStep, MetaStep, Play, Step, TaskStep } from '../../playbook/types.ts';
import { enter, type Frame, moduleOf, playFrame, type Site, sitesOf } from '../model/frame.ts';
import { dropFailedHost, leaveOut } from '../outline/lazy-results.ts';
import { isStartTask } from '../outline/selection.ts';
import type { Run } from '../run-state.ts';
import { type Call, flagSetting, holds, identityOf, renderedName } from '../scope/evaluate.ts';
import { outcomeOfError } from '../task/invoke.ts';
import { reportOutcome } from '../task/report.ts';
import { resolveIncludes } from './include.ts';
import { RoleHistory } from './role-history.ts';
import { type Lane, runTaskStep } from './step.ts';

/** One batch of a play's hosts on its way through the play: blocks, includes, handlers and failures. */
export class Batch {
  /** Set by `meta: end_play`. */
  playEnded = false;
  /** Set by a failure under `any_errors_fatal`, or by too many under `max_fail_percentage`. */
  fatal = false;
  readonly #ended = new Set<string>();
  readonly #handlers: Site[];
  readonly #notified = new Map<string, Map<string, Step>>();
  readonly #roles = new RoleHistory();

  constructor(
    private readonly run: Run,
    private readonly play: Play,
    private readonly hosts: readonly string[],
    private readonly maxFailures: number,
  ) {
    this.#handlers = this.#handlerSites(play.handlers, playFrame(play));
  }

  /** The hosts that are still in the play. */
  get active(): string[] {
    return this.hosts.filter((host) => !this.run.failedHosts.has(host) && !this.#ended.has(host));
  }

  async runPlay(): Promise<void> {
    const frame = playFrame(this.play);
    const lanes = this.hosts.map((host) => ({ host, frame }));
    const groups = this.play.strategy === 'free' ? lanes.map((lane) => [lane]) : [lanes];
    await Promise.all(groups.map((group) => this.#sections(group)));
  }

  async #sections(lanes: Lane[]): Promise<void> {
    const { preTasks, tasks, postTasks, forceHandlers } = this.play;
    let going = lanes;
    for (const section of [preTasks, tasks, postTasks]) {
      const passed = await this.#steps(section, going, false);
      if (forceHandlers) await this.#flush(without(going, passed), false);
      going = await this.#flush(passed, false);
    }
  }

  /** Runs steps in lockstep, and gives the lanes that did not fail. `guarded` says that a rescue may follow. */
  async #steps(steps: readonly Step[], lanes: Lane[], guarded: boolean): Promise<Lane[]> {
    let going = lanes;
    for (const step of steps) {
      const active = going.filter(({ host }) => !this.#ended.has(host));
      if (active.length === 0 || this.run.options.signal.aborted) break;
      const entered = active.map(({ host, frame }) => ({ host, frame: enter(frame, step) }));
      const failed = without(entered, await this.#step(step, entered, guarded));
      going = without(going, failed);
      if (failed.length === 0 || guarded) continue;
      for (const { host } of failed) await dropFailedHost(this.run, host);
      if (this.hosts.filter((host) => this.run.failedHosts.has(host)).length > this.maxFailures) this.#abort();
    }
    return going;
  }

  #abort(): void {
    this.fatal = true;
    for (const host of this.active) this.#ended.add(host);
  }

  async #step(step: Step, lanes: Lane[], guarded: boolean, selected = false): Promise<Lane[]> {
    const { run } = this;
    const [first] = lanes;
    if (!first) return lanes;
    if (step.kind === 'block') {
      const due = lanes.filter(({ host }) => !this.#roles.hasRun(host, step.role));
      return without(lanes, without(due, await this.#block(step, due, guarded)));
    }

    const site = { step, frame: first.frame };
    const { startAtTask } = run.options.selection;
    run.started ||= startAtTask !== undefined && isStartTask(startAtTask, site);
    if (!selected && !run.selects(site)) {
      for (const { host, frame } of lanes) await leaveOut(run, { step, frame }, [host]);
      return lanes;
    }
    const call: Call<Step> = { run, step, ...first };
    try {
      if (step.kind === 'meta') return await this.#meta(step, lanes, guarded);
      const passed = await (step.kind === 'task' ? this.#task(step, lanes) : this.#include(step, lanes, guarded));
      if (passed.length === lanes.length) return passed;
      if (!(await flagSetting(call, 'any_errors_fatal', first.frame.keywords.anyErrorsFatal))) return passed;
      if (!guarded) this.fatal = true;
      return [];
    } catch (error) {
      // A keyword that is rendered once for all hosts was at fault.
      const outcome = outcomeOfError(call, error);
      for (const lane of lanes) await reportOutcome({ ...call, ...lane }, outcome);
      return outcome.status === 'failed' ? [] : lanes;
    }
  }

  async #task(step: TaskStep, lanes: Lane[]): Promise<Lane[]> {
    const { failures, notified, skipped } = await runTaskStep(this.run, step, lanes);
    for (const lane of lanes) if (!skipped.has(lane.host)) this.#roles.noteTask(lane);
    for (const [host, names] of notified) for (const name of names) this.#notify(host, name);
    for (const { host, frame } of lanes.filter((lane) => failures.has(lane.host))) {
      const name = renderedName({ run: this.run, step, host, frame }, step.name ?? '', host);
      Object.assign(this.run.variables.facts(host), {
        ansible_failed_task: { name, action: step.module },
        ansible_failed_result: failures.get(host),
      });
    }
    return lanes.filter(({ host }) => !failures.has(host));
  }

  async #block({ steps, rescue, always }: BlockStep, lanes: Lane[], guarded: boolean): Promise<Lane[]> {
    let passed = await this.#steps(steps, lanes, guarded || rescue.length > 0);
    if (rescue.length > 0) passed = [...passed, ...(await this.#steps(rescue, without(lanes, passed), guarded))];
    const finished = await this.#steps(always, lanes, guarded);
    return without(finished, without(lanes, passed));
  }

  async #include(step: IncludeStep, lanes: Lane[], guarded: boolean): Promise<Lane[]> {
    const { inclusions, failed } = await resolveIncludes(this.run, step, lanes);
    let going = without(lanes, failed);
    for (const { included, lanes: inner } of inclusions) {
      const fresh = this.#handlerSites(included.handlers, playFrame(this.play));
      this.#handlers.push(...fresh.filter((site) => !this.#handlers.some((known) => known.step === site.step)));
      this.play.roles.push(...included.roles.filter((role) => !this.play.roles.includes(role)));
      const entering = without(inner, without(lanes, going));
      going = without(going, without(entering, await this.#steps([included.block], entering, guarded)));
    }
    return going;
  }

  async #meta(step: MetaStep, lanes: Lane[], guarded: boolean): Promise<Lane[]> {
    const chosen: Lane[] = [];
    for (const lane of lanes) if (await holds({ run: this.run, step, ...lane }, lane.frame.when)) chosen.push(lane);
    if (step.action === 'flush_handlers') return without(lanes, without(chosen, await this.#flush(chosen, guarded)));
    if (step.action === 'end_host') for (const { host } of chosen) this.#ended.add(host);
    // As in Ansible, the first host decides for all.
    if ((step.action === 'end_play' || step.action === 'end_batch') && chosen[0] === lanes[0]) {
      this.playEnded = step.action === 'end_play';
      for (const host of this.hosts) this.#ended.add(host);
    }
    return lanes;
  }

  #handlerSites(handlers: readonly Step[], frame: Frame): Site[] {
    // Whether a handler runs can hang on a task that a dry run had to defer.
    const unforeseen = (this.run.options.plan?.deferred.length ?? 0) > 0;
    return sitesOf(handlers, { ...frame, unforeseen });
  }

  #notify(host: string, name: string): void {
    const namesOf = (site: Site): string[] => {
      const { task } = identityOf({ run: this.run, host, ...site });
      return site.step.name === undefined ? [] : [task, task.replace(/^.*? : /, '')];
    };
    const named = this.#handlers.findLast((site) => namesOf(site).includes(name));
    const matching = this.#handlers.filter((site) => site === named || site.step.listen?.includes(name));
    if (matching.length === 0) {
      const hint = didYouMean(
        name,
        this.#handlers.flatMap(({ step }) => [step.name ?? moduleOf(step), ...(step.listen ?? [])]),
      );
      throw new IchorError(`there is no handler "${name}"`, { hint });
    }
    // A role that is used twice brings its handlers twice, and each must still run once.
    const pending = this.#notified.get(host) ?? new Map();
    for (const site of matching) pending.set(this.#handlerKey(host, site), site.step);
    this.#notified.set(host, pending);
  }

  /** Equal for one handler that was loaded twice, unless the role's parameters give it two names. */
  #handlerKey(host: string, site: Site): string {
    return JSON.stringify([site.step.position, identityOf({ run: this.run, host, ...site }).task]);
  }

  #takeNotice(host: string, handler: Step): boolean {
    const pending = this.#notified.get(host) ?? new Map<string, Step>();
    const [key] = [...pending].find(([, step]) => step === handler) ?? [];
    return key !== undefined && pending.delete(key);
  }

  /** Runs the notified handlers in the order in which they are defined. */
  async #flush(lanes: Lane[], guarded: boolean): Promise<Lane[]> {
    let going = lanes;
    for (const { step, frame } of this.#handlers) {
      if (this.run.options.signal.aborted) break;
      const due = going
        .filter(({ host }) => !this.#ended.has(host) && this.#takeNotice(host, step))
        .map(({ host }) => ({ host, frame }));
      const failed = without(due, await this.#step(step, due, guarded, true));
      if (!guarded) for (const { host } of failed) await dropFailedHost(this.run, host);
      going = without(going, failed);
    }
    return going;
  }
}

/** The lanes whose hosts are not among the others. */
function without(lanes: readonly Lane[], others: readonly Lane[]): Lane[] {
  const hosts = new Set(others.map(({ host }) => host));
  return lanes.filter(({ host }) => !hosts.has(host));
}
