// How a script is handed to a host, and how its output is told from everything else.
import { quote } from './quote.ts';

export interface Become {
  user: string;
  password?: string;
}

/**
 * The only command line that a host sees. It prints a mark, which divides the noise of the login and of sudo from the
 * script's output, then reads the script as one line. The rest of standard input is the script's own.
 */
export function launcher(mark: string, become: Become | undefined): string {
  const greet = `echo ${mark}$$; echo ${mark}$$ >&2`;
  const shell = `/bin/sh -c '${greet}; IFS= read -r ichor_script && eval "$ichor_script"'`;
  if (!become) return shell;
  const ask = become.password === undefined ? '-n' : `-S -p ${mark}password`;
  return `sudo -H ${ask} -u ${quote(become.user)} -- ${shell}`;
}

/** With a mark, the script's end is announced, since what it leaves in the background may hold its outputs open. */
export function asOneLine(script: string, mark: string | undefined): string {
  const body = quote(script).replaceAll('\n', `'"$ichor_nl"'`);
  const run = mark ? `(eval ${body}); set -- $?; echo ${mark}end$1; echo ${mark}end$1 >&2; exit $1` : `eval ${body}`;
  return `ichor_nl=$(printf '\\n.'); ichor_nl=\${ichor_nl%.}; ${run}\n`;
}

/** One of a program's outputs, divided at the marks. */
export class Output {
  /** What came before the script began. */
  noise = '';
  /** The shell's process id, once the script has begun. */
  pid: string | undefined;
  /** Once the script has ended. */
  exitCode: number | undefined;
  size = 0;
  readonly #chunks: Buffer[] = [];
  #tail = '';

  constructor(private readonly mark: string) {}

  /** Gives the part of a chunk that came after the script began. */
  accept(chunk: Buffer): Buffer {
    if (this.pid !== undefined) return chunk;
    this.noise += chunk.toString('latin1');
    const found = new RegExp(`${this.mark}(\\d+)\\n`).exec(this.noise);
    if (!found) return Buffer.alloc(0);
    this.pid = found[1];
    return Buffer.from(this.noise.slice(found.index + found[0].length), 'latin1');
  }

  /** Collects the script's output up to its end. */
  keep(chunk: Buffer): void {
    if (this.exitCode !== undefined) return;
    this.#chunks.push(chunk);
    this.size += chunk.length;
    // The mark may arrive in pieces.
    const recent = this.#tail + chunk.toString('latin1');
    this.#tail = recent.slice(-2 * this.mark.length);
    const found = new RegExp(`${this.mark}end(\\d+)\\n`).exec(recent);
    if (!found) return;
    this.exitCode = Number(found[1]);
    this.size -= recent.length - found.index;
  }

  kept(): Buffer {
    return Buffer.concat(this.#chunks, this.size);
  }
}
