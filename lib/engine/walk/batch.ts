import type { BlockStep, IncludeStep, MetaStep, Play, Step, TaskStep } from '../../playbook/types.ts';
import { enter, type HostFrame, playFrame } from '../model/frame.ts';
import { outcomeOfError } from '../model/invocation.ts';
import type { Invocation, Run } from '../model/run.ts';
import { isSelected, isStartTask } from '../outline/selection.ts';
import { flagSetting, holds } from '../scope/evaluate.ts';
import { renderedName } from '../scope/names.ts';
import { reportOutcome } from '../task/report.ts';
import { Handlers } from './handlers.ts';
import { resolveIncludes } from './include.ts';
import { dropFailedHost, leaveOut } from './leave-out.ts';
import { RoleHistory } from './role-history.ts';
import type { StepHandler } from './step-handler.ts';

/** One batch of a play's hosts on its way through the play: blocks, includes, handlers and failures. */
export class Batch {
  /** Set by `meta: end_play`. */
  playEnded = false;
  /** Set by a failure under `any_errors_fatal`, or by too many under `max_fail_percentage`. */
  fatal = false;
  readonly #ended = new Set<string>();
  /** The hosts that another's failure takes along, and that have yet to come to their next step. */
  readonly #doomed = new Set<string>();
  readonly #beyondRescue = new Set<string>();
  #active?: { gone: number; hosts: string[] };
  readonly #handlers: Handlers;
  readonly #roles = new RoleHistory();

  constructor(
    private readonly run: Run,
    private readonly stepHandler: StepHandler,
    private readonly play: Play,
    private readonly hosts: readonly string[],
    private readonly maxFailures: number,
  ) {
    this.#handlers = new Handlers(run, play);
  }

  /** The hosts that are still in the play. It is the same list until a host fails or ends. */
  get active(): string[] {
    const { failedHosts } = this.run;
    const gone = failedHosts.size + this.#ended.size;
    if (this.#active?.gone !== gone)
      this.#active = { gone, hosts: this.hosts.filter((host) => !failedHosts.has(host) && !this.#ended.has(host)) };
    return this.#active.hosts;
  }

  async runPlay(): Promise<void> {
    const frame = playFrame(this.play);
    const hostFrames = this.hosts.map((host) => ({ host, frame }));
    const groups = this.play.strategy === 'free' ? hostFrames.map((hostFrame) => [hostFrame]) : [hostFrames];
    await Promise.all(groups.map((group) => this.#sections(group)));
  }

  async #sections(hostFrames: HostFrame[]): Promise<void> {
    const { preTasks, tasks, postTasks, forceHandlers } = this.play;
    let going = hostFrames;
    for (const section of [preTasks, tasks, postTasks]) {
      const passed = await this.#steps(section, going, false);
      going = without(await this.#flush(forceHandlers ? going : passed, false), without(going, passed));
    }
  }

  /** Runs steps in lockstep, and gives the hosts that did not fail. `rescuable` says that a rescue may follow. */
  async #steps(steps: readonly Step[], hostFrames: HostFrame[], rescuable: boolean): Promise<HostFrame[]> {
    let going = hostFrames;
    for (const step of steps) {
      const active = going.filter((each) => !this.#ended.has(each.host) && !this.#roles.hasEnded(each));
      if (active.length === 0 || this.run.signal.aborted || this.run.halt) break;
      const entered = active.map(({ host, frame }) => ({ host, frame: enter(frame, step) }));
      const passed = this.#spared(await this.#step(step, this.#spared(entered), rescuable));
      const failed = without(entered, passed);
      going = without(going, failed);
      if (failed.length === 0 || rescuable) continue;
      for (const { host } of failed) await dropFailedHost(this.run, host);
      if (this.hosts.filter((host) => this.run.failedHosts.has(host)).length > this.maxFailures) this.#abort();
    }
    return going;
  }

  #spared(hostFrames: HostFrame[]): HostFrame[] {
    return hostFrames.filter(({ host }) => !this.#doomed.delete(host));
  }

  #abort(): void {
    this.fatal = true;
    for (const host of this.active) this.#ended.add(host);
  }

  async #step(step: Step, hostFrames: HostFrame[], rescuable: boolean, selected = false): Promise<HostFrame[]> {
    const { run } = this;
    const [first] = hostFrames;
    if (!first) return hostFrames;
    if (step.kind === 'block') {
      const due = hostFrames.filter(({ host }) => !this.#roles.hasRun(host, step.role));
      const passed = await this.#block(step, due, rescuable);
      for (const { host } of due) this.#roles.leave(host, step.role);
      return without(hostFrames, without(due, passed));
    }

    const framed = { step, frame: first.frame };
    const { startAtTask } = run.options.selection;
    run.started ||= startAtTask !== undefined && isStartTask(startAtTask, framed);
    if (!selected && !isSelected(run, framed)) {
      for (const { host, frame } of hostFrames) await leaveOut(run, { step, frame }, [host], this.stepHandler);
      return hostFrames;
    }
    const invocation: Invocation<Step> = { run, step, ...first, purpose: 'apply' };
    try {
      if (step.kind === 'meta') return await this.#meta(step, hostFrames, rescuable);
      const passed = await (step.kind === 'task'
        ? this.#task(step, hostFrames)
        : this.#include(step, hostFrames, rescuable));
      if (passed.length === hostFrames.length) return passed;
      const { anyErrorsFatal, runOnce } = first.frame.keywords;
      const ranOnce =
        step.kind === 'task' && this.play.strategy !== 'free' && (await flagSetting(invocation, 'run_once', runOnce));
      if (!run.tookBack && !ranOnce && !(await flagSetting(invocation, 'any_errors_fatal', anyErrorsFatal)))
        return passed;
      if (!rescuable) this.fatal = true;
      if (!rescuable || ranOnce) await this.#failOthers(first.host, hostFrames);
      return [];
    } catch (error) {
      // A keyword that is rendered once for all hosts was at fault.
      const outcome = outcomeOfError(invocation, error);
      for (const hostFrame of hostFrames) await reportOutcome({ ...invocation, ...hostFrame }, outcome);
      return outcome.status === 'failed' ? [] : hostFrames;
    }
  }

  /** As in Ansible, the rest of the batch fails where it is: it runs its `always` sections, and no rescue. */
  async #failOthers(culprit: string, atStep: readonly HostFrame[]): Promise<void> {
    const here = new Set(atStep.map(({ host }) => host));
    for (const host of this.hosts.filter((each) => each !== culprit)) {
      await dropFailedHost(this.run, host);
      this.#beyondRescue.add(host);
      if (!here.has(host)) this.#doomed.add(host);
    }
  }

  async #task(step: TaskStep, hostFrames: HostFrame[]): Promise<HostFrame[]> {
    const { failures, notified, skipped } = await this.stepHandler.task(this.run, step, hostFrames);
    for (const hostFrame of hostFrames) if (!skipped.has(hostFrame.host)) this.#roles.noteTask(hostFrame);
    for (const [host, names] of notified) for (const name of names) this.#handlers.notify(host, name);
    for (const { host, frame } of hostFrames.filter((hostFrame) => failures.has(hostFrame.host))) {
      const name = renderedName({ run: this.run, step, host, frame, purpose: 'apply' }, step.name ?? '', host);
      Object.assign(this.run.variables.facts(host), {
        ansible_failed_task: { name, action: step.module },
        ansible_failed_result: failures.get(host),
      });
    }
    return hostFrames.filter(({ host }) => !failures.has(host));
  }

  async #block(
    { steps, rescue, always }: BlockStep,
    hostFrames: HostFrame[],
    rescuable: boolean,
  ): Promise<HostFrame[]> {
    let passed = await this.#steps(steps, hostFrames, rescuable || rescue.length > 0);
    const rescued = without(hostFrames, passed).filter(({ host }) => !this.#beyondRescue.has(host));
    if (rescue.length > 0) passed = [...passed, ...(await this.#steps(rescue, rescued, rescuable))];
    const finished = await this.#steps(always, hostFrames, rescuable);
    return without(finished, without(hostFrames, passed));
  }

  async #include(step: IncludeStep, hostFrames: HostFrame[], rescuable: boolean): Promise<HostFrame[]> {
    const { inclusions, failed } = await resolveIncludes(this.run, step, hostFrames);
    let going = without(hostFrames, failed);
    for (const { included, hostFrames: inner } of inclusions) {
      this.#handlers.add(included.handlers);
      this.play.roles.push(...included.roles.filter((role) => !this.play.roles.includes(role)));
      const entering = without(inner, without(hostFrames, going));
      going = without(going, without(entering, await this.#steps([included.block], entering, rescuable)));
    }
    return going;
  }

  async #meta(step: MetaStep, hostFrames: HostFrame[], rescuable: boolean): Promise<HostFrame[]> {
    const chosen: HostFrame[] = [];
    for (const hostFrame of hostFrames)
      if (await holds({ run: this.run, step, ...hostFrame, purpose: 'apply' }, hostFrame.frame.when))
        chosen.push(hostFrame);
    if (step.action === 'flush_handlers')
      return without(hostFrames, without(chosen, await this.#flush(chosen, rescuable)));
    if (step.action === 'end_host') for (const { host } of chosen) this.#ended.add(host);
    if (step.action === 'end_role') for (const hostFrame of chosen) this.#roles.end(hostFrame);
    // As in Ansible, for the others the first host decides for all.
    if (chosen[0] !== hostFrames[0]) return hostFrames;
    if (step.action === 'clear_facts') for (const host of this.hosts) this.run.variables.gathered.clear(host);
    if (step.action === 'refresh_inventory') await this.run.options.inventory.refresh();
    if (step.action === 'clear_host_errors') {
      // They are back from the next play on.
      for (const host of this.run.variables.progress.all) if (this.run.failedHosts.delete(host)) this.#ended.add(host);
    }
    if (step.action === 'end_play' || step.action === 'end_batch') {
      this.playEnded = step.action === 'end_play';
      for (const host of this.hosts) this.#ended.add(host);
    }
    return hostFrames;
  }

  /** Runs the notified handlers in the order in which they are defined. */
  async #flush(hostFrames: HostFrame[], rescuable: boolean): Promise<HostFrame[]> {
    let going = hostFrames;
    for (const { step, frame } of this.#handlers.all) {
      if (this.run.signal.aborted || this.run.halt) break;
      const due = going
        .filter(({ host }) => !this.#ended.has(host) && this.#handlers.takeNotice(host, step))
        .map(({ host }) => ({ host, frame }));
      const failed = without(due, await this.#step(step, due, rescuable, true));
      if (!rescuable) for (const { host } of failed) await dropFailedHost(this.run, host);
      going = without(going, failed);
    }
    return going;
  }
}

/** The hosts whose hosts are not among the others. */
function without(hostFrames: readonly HostFrame[], others: readonly HostFrame[]): HostFrame[] {
  const hosts = new Set(others.map(({ host }) => host));
  return hostFrames.filter(({ host }) => !hosts.has(host));
}
