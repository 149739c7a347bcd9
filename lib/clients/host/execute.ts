import { randomBytes } from 'node:crypto';
import { Readable, type Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { IchorError } from '../../sdk/index.ts';
import { asOneLine, type Become, launcher, Output } from './framing.ts';
import { quote } from './quote.ts';
import type { Started, Transport } from './transport.ts';

/** Where, and as whom, scripts run. */
export interface Session {
  name: string;
  transport: Transport;
  become?: Become;
  environment: Readonly<Record<string, string>>;
}

export interface Job {
  script: string;
  input?: string | Uint8Array | Readable;
  /** Takes the output instead of the result, and is left open. */
  output?: Writable;
  timeoutMs: number;
  signal: AbortSignal;
}

export interface Finished {
  exitCode: number;
  stdout: Buffer;
  stderr: Buffer;
}

export class HostTimeout extends IchorError {}

const MAX_OUTPUT_MIB = 128;
const STOP_MS = 3000;
/** How long after a script's end its outputs may stay open before we take it that a daemon holds them. */
const LINGER_MS = 250;

function neverStarted({ name, become }: Session, said: string): IchorError {
  if (!become) return new IchorError(`cannot start /bin/sh on ${name}: ${said}`);
  return new IchorError(`cannot become ${become.user} on ${name}: ${said}`, {
    hint: /password/i.test(said)
      ? 'Set ansible_become_password to the password that sudo asks for.'
      : 'Check that sudo is installed there and that the user may use it.',
  });
}

function abandon(started: Started): void {
  started.exit.catch(() => {});
  started.close();
  started.stdin.end();
  started.stdout.resume();
}

/** Closing a channel does not end a remote program, and one that sudo started can only be signalled through sudo. */
async function stop(session: Session, started: Started, pid: string | undefined): Promise<void> {
  abandon(started);
  if (pid !== undefined && (!session.transport.local || session.become)) {
    const group = `$(ps -o pgid= -p ${pid} || cut -d ' ' -f 5 /proc/${pid}/stat)`;
    const script = `set -- ${group}; [ "$1" -gt 1 ] && kill -TERM "-$1"`;
    const killing = execute(session, { script, timeoutMs: STOP_MS, signal: new AbortController().signal }, false);
    await Promise.race([killing.catch(() => {}), sleep(STOP_MS, undefined, { ref: false })]);
  }
  await Promise.race([started.exit.catch(() => {}), sleep(STOP_MS, undefined, { ref: false })]);
}

function converse(session: Session, job: Job, started: Started, mark: string, out: Output): Promise<Finished> {
  const { name, become } = session;
  const err = new Output(mark);
  return new Promise((resolve, reject) => {
    let lingering: NodeJS.Timeout | undefined;
    const finish = (exitCode: number): void => resolve({ exitCode, stdout: out.kept(), stderr: err.kept() });
    const keep = (output: Output, chunk: Buffer): void => {
      if (output.size <= MAX_OUTPUT_MIB * 2 ** 20) output.keep(chunk);
      else reject(new IchorError(`a command on ${name} gave more than ${MAX_OUTPUT_MIB} MiB of output`));
      const { exitCode } = out;
      if (exitCode === undefined || err.exitCode === undefined) return;
      lingering ??= setTimeout(() => {
        finish(exitCode);
        started.release();
      }, LINGER_MS);
    };
    let sent = false;
    const send = (): void => {
      if (sent) return;
      sent = true;
      started.stdin.write(asOneLine(job.script, job.output ? undefined : mark));
      if (job.input instanceof Readable) job.input.pipe(started.stdin);
      else started.stdin.end(job.input ?? '');
    };
    if (job.input instanceof Readable) job.input.on('error', reject);
    job.output?.on('error', reject);

    started.stdout.on('data', (data: Buffer) => {
      const chunk = out.accept(data);
      if (out.pid !== undefined) send();
      if (!job.output) keep(out, chunk);
      else if (!job.output.write(chunk)) {
        started.stdout.pause();
        job.output.once('drain', () => started.stdout.resume());
      }
    });
    let answered = false;
    started.stderr.on('data', (data: Buffer) => {
      keep(err, err.accept(data));
      const prompts = err.pid === undefined ? err.noise.split(`${mark}password`).length - 1 : 0;
      if (prompts > 1) reject(neverStarted(session, 'sudo refused the password'));
      else if (prompts === 1 && !answered) {
        answered = true;
        started.stdin.write(`${become?.password}\n`);
      }
    });
    // If sudo may ask for a password, the script waits, so that neither can be taken for the other.
    if (become?.password === undefined) send();

    const drained = [started.stdout, started.stderr].map((stream) => finished(stream, { writable: false }));
    // A script that has told its end has not failed, even if it took the connection down with it.
    const exit = started.exit.catch((error: unknown) => out.exitCode ?? Promise.reject(error));
    Promise.all([exit, Promise.allSettled(drained)]).then(([exitCode]) => {
      clearTimeout(lingering);
      if (out.pid !== undefined) return finish(exitCode);
      const said = Buffer.from(err.noise + out.noise, 'latin1').toString();
      reject(neverStarted(session, said.replaceAll(`${mark}password`, '').trim() || `exit code ${exitCode}`));
    }, reject);
  });
}

/** Runs a POSIX shell script and gives its outcome, whatever its exit code. */
export async function execute(session: Session, job: Job, stopOnFailure = true): Promise<Finished> {
  job.signal.throwIfAborted();
  // Refuses a script that cannot be sent before anything is started.
  quote(job.script);
  const mark = `ichor-${randomBytes(8).toString('hex')}-`;
  const starting = session.transport.start(launcher(mark, session.become));
  let started: Started | undefined;
  const out = new Output(mark);

  let timer: NodeJS.Timeout | undefined;
  let abort = (): void => {};
  const cutShort = new Promise<never>((_, reject) => {
    abort = () => reject(job.signal.reason);
    job.signal.addEventListener('abort', abort);
    if (!Number.isFinite(job.timeoutMs)) return;
    const late = `a command on ${session.name} did not finish within ${Math.round(job.timeoutMs / 1000)} s`;
    timer = setTimeout(() => reject(new HostTimeout(late)), job.timeoutMs);
  });
  try {
    started = await Promise.race([cutShort, starting]);
    return await Promise.race([cutShort, converse(session, job, started, mark, out)]);
  } catch (error) {
    if (started) await stop(session, started, stopOnFailure ? out.pid : undefined);
    else starting.then(abandon, () => {});
    throw error;
  } finally {
    clearTimeout(timer);
    job.signal.removeEventListener('abort', abort);
    if (job.input instanceof Readable) job.input.destroy();
  }
}
