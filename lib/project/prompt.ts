import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';

export function canAsk(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** Asks at the terminal. The end of input, or an interruption, is an empty answer. */
export async function ask(
  question: string,
  { hidden = false, signal }: { hidden?: boolean; signal?: AbortSignal } = {},
): Promise<string> {
  if (signal?.aborted) return '';
  const cut = hidden ? question.length : question.lastIndexOf('\n') + 1;
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const lines = createInterface({ input: process.stdin, output, terminal: true });
  // Only now has the terminal stopped showing what is typed.
  process.stderr.write(question.slice(0, cut));
  // While it reads a line, Ctrl-C reaches readline and not the process.
  lines.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  try {
    const closed = new Promise<string>((resolve) => lines.once('close', () => resolve('')));
    return await Promise.race([lines.question(question.slice(cut), { signal }).catch(() => ''), closed]);
  } finally {
    lines.close();
    if (hidden) process.stderr.write('\n');
  }
}
