import type * as z from 'zod';
import { IchorError, type ReadContext, type WriteContext } from '../../sdk/index.ts';
import { RETRY_WINDOW_MS } from '../http/index.ts';
import { isLockTimeout, lostItsWorker, ProxmoxError, ProxmoxTaskError } from './errors.ts';
import { awaitTask, isTaskId, type TaskOptions } from './tasks.ts';
import { type ApiCall, describeCall, type Method, type Params, type Transport } from './wire.ts';

type WriteMethod = Exclude<Method, 'GET'>;

const RETRIES = 4;

/** Tries again, after 0.1 s and then ever longer, for as long as `mayRepeat` says that this is safe. */
async function repeating<T>(
  ctx: ReadContext,
  attempt: () => Promise<T>,
  mayRepeat: (error: ProxmoxError | ProxmoxTaskError) => boolean,
  maxRetryTime = RETRY_WINDOW_MS,
): Promise<T> {
  const { default: pRetry } = await import('p-retry');
  return pRetry(attempt, {
    retries: RETRIES,
    minTimeout: 100,
    factor: 3,
    maxRetryTime,
    signal: ctx.signal,
    shouldRetry({ error }): boolean {
      if (!(error instanceof ProxmoxError || error instanceof ProxmoxTaskError) || !mayRepeat(error)) return false;
      ctx.progress(`trying again: ${error.reason}`);
      return true;
    },
  });
}

function isTransient(error: unknown): boolean {
  return error instanceof ProxmoxError && error.transient && !error.uncertain;
}

/** Proxmox finds names and then reads each, so a whole list fails if a VM or a file leaves in between. */
function lostAnEntry({ path }: ApiCall, { reason }: ProxmoxError | ProxmoxTaskError): boolean {
  return /\/(qemu|content)$/.test(path) && /Configuration file .* does not exist|failed to stat/.test(reason);
}

/** A config update is not atomic: it may have allocated one disk by the time it waits to allocate the next. */
function lockedOutCleanly({ path }: ApiCall, reason: string): boolean {
  return isLockTimeout(reason) && (!path.endsWith('/config') || reason.includes('/var/lock/qemu-server/'));
}

/** Reads from Proxmox as one identity. */
export class ProxmoxReader {
  readonly #transport: Transport;
  /** The user or token id. */
  readonly identity: string;

  constructor(
    readonly ctx: ReadContext,
    transport: Transport,
    /** The host name of the server. */
    readonly server: string,
  ) {
    this.#transport = transport;
    this.identity = transport.identity;
  }

  /** Whether other processes on the node could read a write's parameters. */
  get exposesParams(): boolean {
    return this.#transport.exposesParams;
  }

  /** Hosts that ask the same share one request, until any task acts. */
  async get<T>(path: string, schema: z.ZodType<T>, query: Params = {}): Promise<T> {
    const { ctx } = this;
    const call: ApiCall = { method: 'GET', path, params: query };
    const key = `${this.#transport.key} ${path} ${JSON.stringify(query)}`;
    const reply = await ctx.cached(key, async () => ({
      data: await repeating(
        ctx,
        () => this.#transport.send(ctx, call),
        (error) => isTransient(error) || lostAnEntry(call, error),
      ),
      // A list of all guests is worth parsing once, not once for each of them.
      parsed: new Map<z.ZodType, z.ZodSafeParseResult<unknown>>(),
    }));
    const parsed = reply.parsed.get(schema) ?? schema.safeParse(reply.data);
    reply.parsed.set(schema, parsed);
    if (parsed.success) return parsed.data as T;
    const problems = parsed.error.issues.slice(0, 3).map((issue) => `${issue.path.join('.')}: ${issue.message}`);
    throw new IchorError(`the answer to ${describeCall(call)} is not as expected (${problems.join('; ')})`, {
      hint: 'ichor knows Proxmox VE 8 and 9.',
    });
  }
}

/** Also writes. A write is sent again only when it is known to have had no effect. */
export class ProxmoxWriter extends ProxmoxReader {
  readonly #transport: Transport;
  declare readonly ctx: WriteContext;

  constructor(ctx: WriteContext, transport: Transport, server: string) {
    super(ctx, transport, server);
    // Nothing has checked the types of a user's task.
    if (ctx.writable !== true) {
      throw new IchorError('a task asked to write to Proxmox while it was observing', {
        hint: 'Use proxmoxReader there, and proxmoxWriter only where changes are made.',
      });
    }
    this.#transport = transport;
  }

  /** Gives the reply's data. */
  write(method: WriteMethod, path: string, params: Params = {}): Promise<unknown> {
    const call = { method, path, params };
    return this.#despiteLocks(call, () => this.#send(call));
  }

  /** Writes, and if that starts a task, waits for it to succeed. */
  runTask(
    method: WriteMethod,
    path: string,
    params: Params,
    options: TaskOptions & { retryLocks?: boolean; file?: ApiCall['file'] },
  ): Promise<void> {
    const call = { method, path, params, file: options.file };
    const attempt = async (): Promise<void> => {
      const data = await this.#send(call);
      if (isTaskId(data)) await this.awaitTask(data, options);
    };
    return options.retryLocks === false ? attempt() : this.#despiteLocks(call, attempt);
  }

  awaitTask(upid: string, options: TaskOptions): Promise<void> {
    return awaitTask(this, upid, options);
  }

  #send(call: ApiCall): Promise<unknown> {
    // A create or a clone has written the new VM's config by then.
    const leftNoTrace = (error: unknown): boolean => lostItsWorker(error) && !/\/(qemu|clone)$/.test(call.path);
    const send = (): Promise<unknown> => this.#transport.send(this.ctx, call);
    return repeating(this.ctx, send, (error) => isTransient(error) || leftNoTrace(error));
  }

  #despiteLocks<T>(call: ApiCall, attempt: () => Promise<T>): Promise<T> {
    // Each attempt has its deadline, and Proxmox itself waits up to a minute for a lock.
    return repeating(this.ctx, attempt, ({ reason }) => lockedOutCleanly(call, reason), Number.POSITIVE_INFINITY);
  }
}
