import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { timerMs } from '../../common/timers.ts';
import type { Delay, Table } from '../core/index.ts';
import type { Timing } from '../core/timing.ts';
import { fail, flatten } from './api/errors.ts';

export interface TaskName {
  node: string;
  type: string;
  id: string;
  /** A user, or a token's full id. */
  owner: string;
}

export interface TaskRecord extends TaskName {
  upid: string;
  pid: number;
  pstart: number;
  starttime: number;
  endtime?: number;
  exitstatus?: string;
  log: string[];
}

/** What work is handed to report its progress, in a task or in a synchronous call. */
export interface Progress {
  log(line: string): void;
  warn(line: string): void;
  /** Throws if the task is stopped meanwhile. */
  wait(delay: Delay, times?: number): Promise<void>;
}

export const NO_WORKER = 'got no worker upid - start worker failed';

const KEPT = 4000;
const hex = (value: number): string => value.toString(16).toUpperCase().padStart(8, '0');

export class Tasks {
  private readonly running = new Map<string, { stopper: AbortController; ended: Promise<void> }>();
  private nextPid = randomInt(1000, 1_000_000);

  /** The next forks that are to fail: each is a pattern for the task's type and id, such as `qmcreate:100`. */
  readonly doomed: RegExp[] = [];

  constructor(
    readonly records: Table<TaskRecord>,
    private readonly timing: Timing,
  ) {
    const all = records.values();
    for (const record of all.filter(({ exitstatus }) => !exitstatus)) this.finish(record, 'unexpected status');
    for (const { upid } of all.slice(0, -KEPT)) records.delete(upid);
  }

  /** For work that a synchronous call does, whose output goes nowhere. */
  silent(): Progress {
    return { log: () => {}, warn: () => {}, wait: (delay, times) => this.timing.wait(delay, times) };
  }

  /** Gives the UPID at once. `work` begins after the delay, and must not count on its caller being there. */
  start(name: TaskName, work: (progress: Progress) => unknown, delay: Delay = 'task'): string {
    const [pid, pstart, starttime] = [
      this.nextPid++,
      Math.floor(performance.now() / 10),
      Math.floor(Date.now() / 1000),
    ];
    const upid = `UPID:${name.node}:${hex(pid)}:${hex(pstart)}:${hex(starttime)}:${name.type}:${name.id}:${name.owner}:`;
    const record: TaskRecord = { ...name, upid, pid, pstart, starttime, log: [] };
    this.records.set(upid, record);
    const stopper = new AbortController();
    const ended = this.timing.wait(delay).then(() => this.run(record, work, stopper.signal));
    this.running.set(upid, { stopper, ended });
    return upid;
  }

  /** Whether the fork of this task's worker fails. Its task is then listed, and has no end. */
  losesWorker(name: TaskName): boolean {
    const index = this.doomed.findIndex((pattern) => pattern.test(`${name.type}:${name.id}`));
    if (index < 0) return false;
    this.doomed.splice(index, 1);
    this.start(name, () => fail('unexpected status'));
    return true;
  }

  stop(upid: string): void {
    this.running.get(upid)?.stopper.abort();
  }

  active(): TaskRecord[] {
    return [...this.running.keys()].flatMap((upid) => this.records.get(upid) ?? []);
  }

  /** For a call that waits some seconds for its own task: null if it succeeded in that time, else the UPID. */
  async resultWithin(upid: string, seconds: string | undefined): Promise<string | null> {
    if (seconds === undefined) return upid;
    await this.settle([upid], Number(seconds) * 1000);
    const status = this.records.get(upid)?.exitstatus;
    if (status === undefined) return upid;
    return /^(OK|WARNINGS: \d+)$/.test(status) ? null : fail(status);
  }

  /** Waits until no task runs, but no longer than `ms`. */
  async settleAll(ms: number): Promise<void> {
    const deadline = Date.now() + ms;
    while (this.running.size > 0 && Date.now() < deadline)
      await this.settle([...this.running.keys()], deadline - Date.now());
  }

  private async settle(upids: string[], ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const patience = new Promise((resolve) => {
      timer = setTimeout(resolve, timerMs(ms));
    });
    await Promise.race([Promise.all(upids.map((upid) => this.running.get(upid)?.ended)), patience]);
    clearTimeout(timer);
  }

  private async run(record: TaskRecord, work: (progress: Progress) => unknown, signal: AbortSignal): Promise<void> {
    let warnings = 0;
    const progress: Progress = {
      log: (line) => void record.log.push(line),
      warn: (line) => {
        warnings += 1;
        record.log.push(`WARN: ${line}`);
      },
      wait: async (delay, times = 1) => {
        const ms = this.timing.ms(delay) * times;
        if (ms > 0) await sleep(ms, undefined, { ref: false, signal });
      },
    };
    try {
      await work(progress);
      const status = warnings > 0 ? `WARNINGS: ${warnings}` : 'OK';
      record.log.push(`TASK ${status}`);
      this.finish(record, status);
    } catch (error) {
      const status = signal.aborted ? 'received interrupt' : flatten(error);
      record.log.push(`TASK ERROR: ${status}`);
      this.finish(record, status);
    }
  }

  private finish(record: TaskRecord, exitstatus: string): void {
    this.running.delete(record.upid);
    this.records.set(record.upid, { ...record, exitstatus, endtime: Math.floor(Date.now() / 1000) });
  }
}
