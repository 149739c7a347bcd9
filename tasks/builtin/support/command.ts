import type * as z from 'zod';
import type { RunResult } from '../../../lib/clients/host/index.ts';
import { expandedPath, globPattern, type HostReader, type HostWriter, sh } from '../../../lib/clients/host/index.ts';
import { type ActionResult, flag, NotYet, type Vars } from '../../../lib/sdk/index.ts';
import { given, path, text } from './params.ts';
import type { Timing } from './timing.ts';
import { stopwatch } from './timing.ts';

/** The parameters that `command` and `shell` share. */
export const commandOptions = {
  chdir: path.optional().describe('The folder to run in.'),
  creates: path.optional().describe('Do not run if a file matches this path or pattern.'),
  removes: path.optional().describe('Run only if a file matches this path or pattern.'),
  stdin: text.nullish().describe('Text for its standard input.'),
  stdin_add_newline: flag.default(true).describe('Whether to end `stdin` with a newline.'),
  strip_empty_ends: flag.default(true).describe('Whether to drop the newlines that end its output.'),
};

export const COMMAND_RETURNS = {
  rc: 'The exit code.',
  stdout: 'Its output, and as a list in `stdout_lines`.',
  stderr: 'Its error output, and as a list in `stderr_lines`.',
  cmd: 'What was run.',
  delta: 'How long it took, from `start` to `end`.',
};

type Options = z.output<z.ZodObject<typeof commandOptions>> & { unless?: string };

export interface Command {
  /** For the result. */
  shown: string | string[];
  /** For sh. */
  script: string;
}

export function linesOf(text: string): string[] {
  const lines = text.split(/\r\n|\r|\n/);
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

function outputFields(stdout: string, stderr: string, strip = true): Vars {
  const fields = (name: string, all: string): Vars => {
    let end = all.length;
    while (strip && end > 0 && '\r\n'.includes(all.charAt(end - 1))) end -= 1;
    const kept = all.slice(0, end);
    return { [name]: kept, [`${name}_lines`]: linesOf(kept) };
  };
  return { ...fields('stdout', stdout), ...fields('stderr', stderr) };
}

/** The part of a result that tells success from failure. */
function exitFields(rc: number, stderr: string): ActionResult {
  if (rc === 0) return { changed: true, rc, msg: '' };
  const lastWords = stderr.trim().split('\n').slice(-10).join('\n').slice(-2000);
  const msg = 'non-zero return code';
  return { changed: true, failed: true, rc, msg, failure: `${msg} ${rc}${lastWords && `: ${lastWords}`}` };
}

function notRun(reason: string, check: boolean): ActionResult {
  const msg = `${check ? 'Would' : 'Did'} not run command since ${reason}`;
  return { changed: false, rc: 0, msg, ...outputFields(`skipped, since ${reason.replace(/^'(.*)'/s, '$1')}`, '') };
}

/** A dry run's result for a command that would run. Without a guard nobody can say that it changes anything. */
function wouldRun(guarded: boolean): ActionResult {
  const msg = 'Command would have run if not in check mode';
  return { ...(guarded ? { changed: true } : { skipped: true, failed: false }), rc: 0, msg, ...outputFields('', '') };
}

function enter(folder: string | undefined): string {
  return folder === undefined ? '' : `CDPATH= cd -- ${expandedPath(folder)} || exit\n`;
}

/** Why the command need not run, if its guards say so. */
async function reasonToSkip(host: HostReader, options: Options): Promise<string | undefined> {
  const { chdir, creates, removes, unless } = options;
  if (given(chdir, creates, removes, unless) === 0) return undefined;
  const probe = (name: string, pattern: string | undefined): string =>
    pattern === undefined
      ? ''
      : `for f in ${globPattern(pattern)}; do if [ -e "$f" ] || [ -h "$f" ]; then echo ${name}; break; fi; done\n`;
  const found = await host.run(`${enter(chdir)}${probe('creates', creates)}${probe('removes', removes)}`);
  if (found.exitCode !== 0) throw new NotYet(`cannot enter ${chdir} on ${host.name}: ${found.stderr.trim()}`);
  if (found.stdout.includes('creates')) return `'${creates}' exists`;
  if (removes !== undefined && !found.stdout.includes('removes')) return `'${removes}' does not exist`;
  if (unless === undefined) return undefined;
  const { exitCode } = await host.run(enter(chdir) + sh`exec /bin/sh -c ${unless}`);
  return exitCode === 0 ? 'its "unless" command succeeded' : undefined;
}

export async function checkCommand(host: HostReader, { shown }: Command, options: Options): Promise<ActionResult> {
  if (given(options.creates, options.removes, options.unless) === 0) return { cmd: shown, ...wouldRun(false) };
  const reason = await reasonToSkip(host, options);
  return { cmd: shown, ...(reason ? notRun(reason, true) : wouldRun(true)) };
}

export function commandResult(
  cmd: unknown,
  { exitCode, stdout, stderr }: RunResult,
  timing: Omit<Timing, 'elapsed'>,
  strip: boolean,
): ActionResult {
  return { cmd, ...exitFields(exitCode, stderr), ...outputFields(stdout, stderr, strip), ...timing };
}

/** Runs a script with its input in some other way than at once. */
export type Runner = (
  script: string,
  input: string | undefined,
  about: { cmd: unknown; strip: boolean },
) => Promise<ActionResult>;

export async function runCommand(
  host: HostWriter,
  command: Command,
  options: Options,
  runner?: Runner,
): Promise<ActionResult> {
  const reason = await reasonToSkip(host, options);
  if (reason) return { cmd: command.shown, ...notRun(reason, false) };

  const script = `${enter(options.chdir)}${command.script}`;
  const input = options.stdin ? `${options.stdin}${options.stdin_add_newline ? '\n' : ''}` : undefined;
  if (runner) return runner(script, input, { cmd: command.shown, strip: options.strip_empty_ends });
  const stop = stopwatch();
  // Only the playbook knows how long its command may take, and says so with the `timeout` keyword.
  const ended = await host.run(script, { input, timeoutMs: Number.POSITIVE_INFINITY });
  const { elapsed: _, ...timing } = stop();
  return commandResult(command.shown, ended, timing, options.strip_empty_ends);
}

/** Starts a script that needs an administrator's programs, and reads what they say. */
export const AS_ADMINISTRATOR = 'export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin" LC_ALL=C\n';
