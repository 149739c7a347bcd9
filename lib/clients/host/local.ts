import { PassThrough } from 'node:stream';
import { IchorError, type ReadContext } from '../../sdk/index.ts';
import type { Started, Transport } from './transport.ts';

/** How long a program has to clean up after SIGTERM. */
const GRACE_MS = 5000;

/** zx would otherwise keep all output in memory, whole downloads included. */
class Discard extends Array<string | Buffer> {
  override push(): number {
    return 0;
  }
}

function start(ctx: ReadContext, line: string, cwd: string | undefined): Started {
  const stdin = new PassThrough();
  const running = ctx.$({
    cwd,
    // The task's `environment` comes with the script, and must not decide where sh and sudo are found.
    env: ctx.env,
    input: stdin,
    stdio: ['pipe', 'pipe', 'pipe'],
    store: { stdout: new Discard(), stderr: new Discard(), stdall: new Discard() },
    nothrow: true,
    // In a process group of its own, so that what it starts can be ended with it.
    detached: true,
    signal: new AbortController().signal,
  })`exec /bin/sh -c ${`exec ${line}`}`;
  const { child } = running;
  if (!child?.stdin || !child.stdout || !child.stderr) throw new IchorError('cannot start a shell on this machine');
  // A program need not read its input.
  child.stdin.on('error', () => {});

  const send = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, signal);
    } catch {
      // It has already gone.
    }
  };
  const kill = (): void => send('SIGKILL');
  let killTimer: NodeJS.Timeout | undefined;
  process.once('exit', kill);
  const exit = Promise.resolve(running)
    .then(({ exitCode }) => exitCode ?? 128)
    .finally(() => {
      clearTimeout(killTimer);
      process.off('exit', kill);
    });
  const close = (): void => {
    send('SIGTERM');
    killTimer ??= setTimeout(kill, GRACE_MS).unref();
  };
  const { stdout, stderr } = child;
  const release = (): void => {
    process.off('exit', kill);
    for (const stream of [stdout, stderr]) stream.destroy();
  };
  return { stdin, stdout, stderr, exit, close, release };
}

/** The controller itself. As in Ansible, programs start in the playbook's folder. */
export async function localTransport(ctx: ReadContext): Promise<Transport> {
  const folder = await ctx.vars.get('playbook_dir');
  return { local: true, start: async (line) => start(ctx, line, typeof folder === 'string' ? folder : undefined) };
}
