import { randomBytes } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { posix } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { asUnreachable, IchorError, NotYet, type ReadContext } from '../../sdk/index.ts';
import { ConnectionLost, HostKeyRefused, LoginRefused } from '../ssh/errors.ts';
import { execute, type Finished, type Session } from './execute.ts';
import { quote, sh } from './quote.ts';

/** A script for POSIX sh (build it with `sh`), or a program and its arguments. */
export type HostCommand = string | readonly string[];

export interface RunOptions {
  /** Standard input. Secrets go here or in `env`. */
  input?: string | Uint8Array | Readable;
  /** Added to the task's `environment`. Never on a command line. */
  env?: Readonly<Record<string, string>>;
  /** Default: two minutes. */
  timeoutMs?: number;
}

export interface RunResult {
  /** 128 or more if a signal ended it. */
  exitCode: number;
  stdout: string;
  stderr: string;
}

export interface WriteOptions {
  /** Permission bits. Default: those of the file that is replaced, else what the umask leaves. */
  mode?: number;
  /** Names or numbers. Default: those of the file that is replaced, as far as the user may give them. */
  owner?: string;
  group?: string;
  /** Makes missing folders. */
  parents?: boolean;
  /** A script that must accept the new file, named in `$1`, before it takes the old one's place. */
  validate?: string;
  /** Where to keep a copy of the old file. */
  backup?: string;
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 120_000;
const TRANSFER_TIMEOUT_MS = 3_600_000;
const ABSENT = 44;

/**
 * Defines `absent PATH`, which holds if nothing is there, and ends the script if a folder on the way cannot be
 * searched: not being allowed to see a file is not its absence.
 */
export const ABSENT_FUNCTION = `absent() {
  if [ -e "$1" ] || [ -h "$1" ]; then return 1; fi
  above=$1
  while above=$(dirname -- "$above"); [ ! -e "$above" ] && [ "$above" != . ]; do :; done
  if [ -d "$above" ] && [ ! -x "$above" ]; then printf '%s: Permission denied\\n' "$above" >&2; exit 1; fi
}
`;

function exportsOf(env: Readonly<Record<string, string>>): string {
  const lines = Object.entries(env).map(([name, value]) => {
    if (/^[A-Za-z_]\w*$/.test(name)) return `export ${name}=${quote(value)}\n`;
    throw new IchorError(`"${name}" cannot be the name of an environment variable`);
  });
  return lines.join('');
}

/** A host to look at. Its commands are taken on trust to change nothing. */
export class HostReader {
  constructor(
    private readonly ctx: ReadContext,
    private readonly session: Session,
  ) {}

  get name(): string {
    return this.session.name;
  }

  /** Gives the outcome, whatever the exit code. Throws NotYet if the host does not answer. */
  async run(command: HostCommand, options: RunOptions = {}): Promise<RunResult> {
    const { exitCode, stdout, stderr } = await this.#execute(command, options);
    return { exitCode, stdout: stdout.toString(), stderr: stderr.toString() };
  }

  /** Gives the output of a command that must succeed. `what` completes "cannot ...". */
  async output(what: string, command: HostCommand, options: RunOptions = {}): Promise<string> {
    return (await this.bytes(what, command, options)).toString();
  }

  async bytes(what: string, command: HostCommand, options: RunOptions = {}): Promise<Buffer> {
    return this.#succeeded(what, await this.#execute(command, options));
  }

  /** A file's content, or undefined if there is no such file. */
  async readFile(path: string): Promise<Buffer | undefined> {
    const script = ABSENT_FUNCTION + sh`if absent ${path}; then exit ${ABSENT}; fi; cat -- ${path}`;
    const finished = await this.#execute(script, {});
    return finished.exitCode === ABSENT ? undefined : this.#succeeded(`read ${path}`, finished);
  }

  /** Streams a file of any size into `output`, which is left open. */
  async download(path: string, output: Writable, timeoutMs = TRANSFER_TIMEOUT_MS): Promise<void> {
    this.#succeeded(`read ${path}`, await this.#execute(['cat', '--', path], { timeoutMs }, output));
  }

  #execute(command: HostCommand, options: RunOptions, output?: Writable): Promise<Finished> {
    const { ctx, session } = this;
    const { input, env, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    const body = typeof command === 'string' ? command : sh`exec ${command}`;
    const script = exportsOf({ ...session.environment, ...env }) + body;
    return ctx.trace(session.transport.local ? 'local' : 'ssh', `a script on ${this.name}`, () =>
      execute(session, { script, input, output, timeoutMs, signal: ctx.signal }).catch((error: unknown) => {
        // Looking again is harmless; a write must not be repeated blindly.
        const failure =
          error instanceof ConnectionLost && !(this instanceof HostWriter) ? new NotYet(error.message) : error;
        const isOut = [NotYet, ConnectionLost, LoginRefused, HostKeyRefused].some((kind) => failure instanceof kind);
        throw isOut && failure instanceof Error ? asUnreachable(failure) : failure;
      }),
    );
  }

  #succeeded(what: string, { exitCode, stdout, stderr }: Finished): Buffer {
    if (exitCode === 0) return stdout;
    const said = stderr.toString().trim().slice(-2000) || `exit code ${exitCode}`;
    const denied = !this.session.become && /permission denied|not permitted/i.test(said);
    throw new IchorError(`cannot ${what} on ${this.name}: ${said}`, {
      hint: denied ? 'If this needs root, set become: true.' : undefined,
    });
  }
}

/** `content` is the size of what comes on standard input, or the path of a file on the host. */
function replacementScript(path: string, content: number | string, options: WriteOptions): string {
  const { mode, owner, group, parents, validate, backup } = options;
  const folder = posix.dirname(path);
  const draft = `${folder}/.ichor-${randomBytes(6).toString('hex')}`;
  const lines = [
    'set -e',
    sh`dest=${path} draft=${draft}`,
    `if [ -d "$dest" ]; then echo 'it is a folder' >&2; exit 1; fi`,
    parents && sh`mkdir -p -- ${folder}`,
    sh`[ -d ${folder} ] || { printf 'the folder %s does not exist' ${folder} >&2; exit 1; }`,
    typeof content === 'string' && sh`exec < ${content}`,
    `trap 'rm -f -- "$draft"' EXIT; trap 'exit 143' HUP INT TERM PIPE`,
    '(umask 077; set -C; cat > "$draft")',
    // A broken connection looks to cat like the end of the file.
    typeof content === 'number' &&
      `[ $(wc -c < "$draft") -eq ${content} ] || { echo 'the transfer was cut short' >&2; exit 1; }`,
    'if [ -f "$dest" ] && [ ! -h "$dest" ]; then',
    `  set -- $(stat -L -c '%a %u %g' -- "$dest" 2>/dev/null || stat -L -f '%Mp%Lp %u %g' -- "$dest")`,
    '  chown -- "$2:$3" "$draft" 2>/dev/null || chgrp -- "$3" "$draft" 2>/dev/null || :',
    `else set -- $(printf %o $((0666 & ~0$(umask)))); fi`,
    owner !== undefined && sh`chown -- ${owner} "$draft"`,
    group !== undefined && sh`chgrp -- ${group} "$draft"`,
    `chmod -- ${mode === undefined ? '"$1"' : mode.toString(8)} "$draft"`,
    validate && `(set -- "$draft"\n${validate}\n) >&2 || { echo 'validation refused the new content' >&2; exit 1; }`,
    backup !== undefined && sh`cp -pP -- "$dest" ${backup}`,
    'mv -f -- "$draft" "$dest"',
  ];
  return lines.filter(Boolean).join('\n');
}

/** A host to change. Files are replaced atomically: a reader sees the old one or the new, never a part. */
export class HostWriter extends HostReader {
  writeFile(path: string, content: string | Uint8Array, options: WriteOptions = {}): Promise<void> {
    return this.#replace(path, content, Buffer.byteLength(content), options);
  }

  /** Streams a file of any size from the controller. */
  async upload(source: string, path: string, options: WriteOptions = {}): Promise<void> {
    const { size } = statSync(source);
    await this.#replace(path, createReadStream(source), size, options);
  }

  /** Copies a file that is on the host already. */
  copy(source: string, path: string, options: WriteOptions = {}): Promise<void> {
    return this.#replace(path, undefined, source, options);
  }

  async #replace(
    path: string,
    input: RunOptions['input'],
    content: number | string,
    options: WriteOptions,
  ): Promise<void> {
    const { timeoutMs = TRANSFER_TIMEOUT_MS } = options;
    await this.output(`write ${path}`, replacementScript(path, content, options), { input, timeoutMs });
  }
}
