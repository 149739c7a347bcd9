import * as z from 'zod';
import { IchorError, NotYet, type ReadContext } from '../../sdk/index.ts';
import { ProxmoxError, ProxmoxTaskError } from './errors.ts';
import { apiPath, looseText, type Params } from './wire.ts';

export interface TaskOptions {
  /** Such as "starting VM 100". */
  what: string;
  /** Default: ten minutes. */
  timeoutMs?: number;
  /** Shows the log's latest line as progress, for tasks that report theirs there. */
  followLog?: boolean;
  /** With `followLog`: the task is stopped, and fails, once the last lines of its log match. Group 1 says why. */
  hopeless?: RegExp;
}

/** What it takes to follow a task, and to stop it. */
interface TaskApi {
  readonly ctx: ReadContext;
  get<T>(path: string, schema: z.ZodType<T>, query?: Params): Promise<T>;
  write(method: 'DELETE', path: string): Promise<unknown>;
}

/** How long a node may be out of reach while one of its tasks is awaited. */
const SILENCE_MS = 60_000;
const LOG_INTERVAL_MS = 2000;
const LOG_PAGE = 5000;
const CAUSE_LINES = 3;

const taskStatus = z.object({ status: z.string(), exitstatus: looseText.optional() });
const taskLog = z.array(z.object({ t: looseText }));

export function isTaskId(data: unknown): data is string {
  return typeof data === 'string' && data.startsWith('UPID:');
}

/** The end of a task's log and its warnings, read a page at a time. */
class LogTail {
  lines: string[] = [];
  readonly warnings: string[] = [];
  #read = 0;

  constructor(
    private readonly pve: TaskApi,
    private readonly path: string,
  ) {}

  async update(): Promise<void> {
    for (let count = LOG_PAGE; count === LOG_PAGE; ) {
      // The log only explains, so doing without it is no failure.
      const page = await this.pve.get(this.path, taskLog, { start: this.#read, limit: LOG_PAGE }).catch(() => []);
      const lines = page.map(({ t }) => t.trim()).filter((line) => line !== 'no content');
      count = lines.length;
      this.#read += count;
      this.warnings.push(...lines.flatMap((line) => /^WARN\w*: (.*)/.exec(line)?.[1] ?? []));
      this.lines = [...this.lines, ...lines.filter((line) => line && !line.startsWith('TASK '))].slice(-CAUSE_LINES);
    }
  }
}

/** Waits for a task to end, and throws unless it ended well. */
export async function awaitTask(pve: TaskApi, upid: string, options: TaskOptions): Promise<void> {
  const { what, timeoutMs = 600_000, followLog, hopeless } = options;
  // The task may run on another node than the one that was asked.
  const node = upid.split(':')[1] ?? '';
  const path = apiPath`/nodes/${node}/tasks/${upid}`;
  const log = new LogTail(pve, `${path}/log`);
  const hint = `The task may still be running on ${node}. Let it end and run again.`;
  let heardAt = performance.now();
  let loggedAt = heardAt;

  const poll = async (): Promise<string> => {
    const { status, exitstatus } = await pve.get(`${path}/status`, taskStatus).catch((error: unknown) => {
      if (!(error instanceof ProxmoxError) || !error.transient) throw error;
      if (performance.now() - heardAt < SILENCE_MS) throw new NotYet(error.reason);
      throw new IchorError(`lost touch with ${node} while ${what}: ${error.reason}`, { hint, cause: error });
    });
    if (status === 'stopped') return exitstatus ?? 'unexpected status';
    heardAt = performance.now();
    if (followLog && heardAt - loggedAt > LOG_INTERVAL_MS) {
      loggedAt = heardAt;
      await log.update();
      const [, symptom] = hopeless?.exec(log.lines.join('\n')) ?? [];
      if (symptom !== undefined) {
        await pve.write('DELETE', path);
        throw new ProxmoxTaskError(what, 'stopped', [symptom], node);
      }
    }
    throw new NotYet(log.lines.at(-1) ?? `running on ${node}`);
  };

  const exitStatus = await pve.ctx.waitFor(`${node} to finish ${what}`, poll, { timeoutMs, hint, maxIntervalMs: 500 });
  if (exitStatus === 'OK') return;
  await log.update();
  if (!exitStatus.startsWith('WARNINGS')) throw new ProxmoxTaskError(what, exitStatus, log.lines, node);
  for (const warning of log.warnings) pve.ctx.warn(`${what}: ${warning}`);
}
