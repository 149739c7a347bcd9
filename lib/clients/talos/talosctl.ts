import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import * as z from 'zod';
import type { ReadContext } from '../../sdk/index.ts';
import { guestProxy } from '../http/index.ts';
import { type ProgramResult, ProgramTimeout, runProgram } from '../process.ts';
import { findTalosctl } from '../programs/index.ts';
import { failureIn, TalosError } from './errors.ts';

/** Each call takes about 75 MB, and mostly waits for the network. */
const MAX_PARALLEL = Math.min(16, Math.max(8, availableParallelism() * 2));
const DEFAULT_TIMEOUT_MS = 30_000;

/** A failure as talosctl prints it. */
export class TalosctlError extends TalosError {
  /** The gRPC status, such as AlreadyExists. */
  readonly code: string | undefined;
  /** The YAML in which talosctl shows the keys of a patch that it does not know. It may hold secrets. */
  readonly unknownKeys: string | undefined;

  constructor(what: string, stderr: string) {
    const said = withoutDiff(stderr);
    const start = /current time \S+ is before ([\d:TZ+-]+)/.exec(said)?.[1];
    super(`talosctl ${what}`, failureIn(said) ?? 'refused', reasonIn(said), start ? new Date(start) : undefined);
    this.unknownKeys = stderr.split('unknown keys found during decoding:')[1];
    this.code = /code = (\w+)/.exec(said)?.[1];
  }
}

/** A refused config comes back with a diff, which may hold keys. */
const withoutDiff = (stderr: string): string => stderr.split(/^(?:diff:|--- a)/m)[0] ?? '';

function reasonIn(text: string): string {
  const lines = text.split('\n').filter((line) => !/^(WARNING:|generating PKI)|errors? occurred:$|^\s*$/.test(line));
  const reason = lines.map((line) => line.replace(/^\s*\* /, '').trim()).join('; ');
  return reason.replace(/^.*?rpc error: code = \w+ desc = (connection error: desc = )?/, '') || 'it failed';
}

export interface CallOptions {
  timeoutMs?: number;
  /** The node that the call is for. */
  node?: string;
  /** A program that is run in talosctl's place, with talosctl's command line as its arguments. */
  wrapper?: string;
}

export interface Talosctl {
  readonly ctx: ReadContext;
  /** The way to the nodes, if it is not direct. */
  readonly proxy: string | undefined;
  /** Whether it also makes the reads. */
  readonly reads: boolean;
  /** Finds the program, or installs it. A run that only reads may need none. */
  version(): Promise<string>;
  /** Throws TalosctlError unless the call succeeds in time. */
  run(args: readonly string[], options?: CallOptions): Promise<ProgramResult>;
}

const variables = z.object({ talos_reads: z.enum(['grpc', 'talosctl']).default('grpc') });

export async function openTalosctl(ctx: ReadContext, talosVersion: string): Promise<Talosctl> {
  // A call that was begun ahead of need may outlive its task, and ends with the run.
  const { inTurn, end } = await ctx.shared(
    'talosctl calls',
    () => ({ inTurn: pLimit(MAX_PARALLEL), end: new AbortController() }),
    (calls) => calls.end.abort(),
  );
  const proxy = await guestProxy(ctx);
  // Nodes are reached through `guest_proxy` or directly, never through the proxy that is meant for the internet.
  const env = { https_proxy: proxy, HTTPS_PROXY: proxy, no_proxy: undefined, NO_PROXY: undefined };
  return {
    ctx,
    proxy,
    reads: (await ctx.vars.read(variables)).talos_reads === 'talosctl',
    version: async () => (await findTalosctl(ctx, talosVersion)).version,
    async run(args, { timeoutMs = DEFAULT_TIMEOUT_MS, node, wrapper } = {}) {
      const command = args.slice(0, ['get', 'gen', 'etcd'].includes(args[0] ?? '') ? 2 : 1).join(' ');
      const what = node === undefined ? command : `${command} on ${node}`;
      const { path } = await findTalosctl(ctx, talosVersion);
      const argv = [...(wrapper ? [wrapper] : []), path, ...args];
      const caller: ReadContext = Object.create(ctx, { signal: { value: AbortSignal.any([ctx.signal, end.signal]) } });
      const result = await inTurn(() =>
        ctx.trace('talosctl', what, () => runProgram(caller, argv, { timeoutMs, env })),
      ).catch((error: unknown) => {
        if (!(error instanceof ProgramTimeout)) throw error;
        throw new TalosctlError(what, `it did not finish within ${Math.round(timeoutMs / 1000)} s`);
      });
      if (result.exitCode !== 0) throw new TalosctlError(what, result.stderr);
      return result;
    },
  };
}
