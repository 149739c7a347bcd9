import { timerMs } from '../common/timers.ts';
import { IchorError, type ReadContext } from '../sdk/index.ts';

export interface ProgramOptions {
  timeoutMs: number;
  /** Secrets go here or in a file, never in the arguments. */
  input?: string | Buffer;
  /** Added to the task's environment. Undefined removes a variable. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

export interface ProgramResult {
  /** 128 or more if a signal ended it. */
  exitCode: number;
  stdout: string;
  stderr: string;
}

/** How long a program has to clean up after SIGTERM. */
const GRACE_MS = 5000;

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // It has already gone.
  }
}

/**
 * Runs a program on the controller and gives its outcome, whatever its exit code. It throws if the program had to be
 * ended, since some exit with 0 on SIGTERM.
 */
export async function runProgram(
  ctx: Pick<ReadContext, '$' | 'env' | 'target' | 'signal'>,
  argv: readonly string[],
  { timeoutMs, input, env, cwd }: ProgramOptions,
): Promise<ProgramResult> {
  ctx.signal.throwIfAborted();
  const child = ctx.$({
    env: { ...ctx.env, ...ctx.target.environment, ...env },
    cwd,
    input,
    stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
    nothrow: true,
    // In a process group of its own, so that what it starts can be ended with it.
    detached: true,
    signal: new AbortController().signal,
  })`exec ${argv}`;

  let timedOut = false;
  let killTimer: NodeJS.Timeout | undefined;
  const kill = (): void => signalGroup(child.pid, 'SIGKILL');
  const end = (): void => {
    signalGroup(child.pid, 'SIGTERM');
    killTimer ??= setTimeout(kill, GRACE_MS);
  };
  const deadline = setTimeout(() => {
    timedOut = true;
    end();
  }, timerMs(timeoutMs));
  ctx.signal.addEventListener('abort', end);
  process.once('exit', kill);
  try {
    const { exitCode, stdout, stderr } = await child;
    ctx.signal.throwIfAborted();
    if (timedOut) throw new ProgramTimeout(`${argv[0]} did not finish within ${Math.round(timeoutMs / 1000)} s`);
    return { exitCode: exitCode ?? 128, stdout, stderr };
  } finally {
    clearTimeout(deadline);
    clearTimeout(killTimer);
    ctx.signal.removeEventListener('abort', end);
    process.off('exit', kill);
  }
}

export class ProgramTimeout extends IchorError {}
