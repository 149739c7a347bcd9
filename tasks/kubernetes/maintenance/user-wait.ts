import { setTimeout as sleep } from 'node:timers/promises';
import { guestProxy } from '../../../lib/clients/http/index.ts';
import { runProgram } from '../../../lib/clients/process.ts';
import { IchorError, NotYet, type WriteContext } from '../../../lib/sdk/index.ts';

/** A wait of the user's own between nodes. The times are in seconds. */
export interface UserWait {
  seconds: number;
  command?: string;
  timeout: number;
}

const COMMAND_NOT_FOUND = 127;

export async function pause(ctx: WriteContext, wait: UserWait | undefined): Promise<void> {
  const seconds = wait?.seconds;
  if (!seconds) return;
  ctx.progress(`pausing for ${seconds} s before the next node`);
  await sleep(seconds * 1000, undefined, { signal: ctx.signal });
}

export async function awaitCommand(ctx: WriteContext, wait: UserWait | undefined, kubeconfig: string): Promise<void> {
  if (wait?.command === undefined) return;
  const { command, timeout } = wait;
  const proxy = await guestProxy(ctx);
  const env = {
    KUBECONFIG: await ctx.tempFile(kubeconfig, 'kubeconfig'),
    ...(proxy && { https_proxy: proxy, HTTPS_PROXY: proxy, no_proxy: undefined, NO_PROXY: undefined }),
  };
  const timeoutMs = timeout * 1000;
  const attempt = async (): Promise<void> => {
    // On standard input, since it may hold a secret.
    const { exitCode, stdout, stderr } = await runProgram(ctx, ['sh', '-s'], {
      input: `{\n${command}\n} </dev/null`,
      env,
      timeoutMs,
    });
    if (exitCode === 0) return;
    const said = (stderr.trim() || stdout.trim()).split('\n').at(-1);
    const Failure = exitCode === COMMAND_NOT_FOUND ? IchorError : NotYet;
    throw new Failure(`the command between nodes exits with ${exitCode}${said ? `: ${said}` : ''}`);
  };
  await ctx.waitFor('your own condition', attempt, { timeoutMs, maxIntervalMs: 5000 });
}
