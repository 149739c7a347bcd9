import { IchorError } from '../../sdk/index.ts';

const PIECE = /([ \t\r\n]+)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^ \t\r\n'"\\]+)|(.)/gs;

/** Splits a command line into words as Python's shlex does, which is how Ansible reads commands and SSH arguments. */
export function splitWords(line: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  for (const [, space, single, double, escaped, plain, stray] of line.matchAll(PIECE)) {
    if (stray !== undefined) {
      throw new IchorError(stray === '\\' ? 'the command ends in a backslash' : `a quote (${stray}) is never closed`);
    }
    if (space === undefined) {
      word = (word ?? '') + (single ?? double?.replace(/\\(["\\])/g, '$1') ?? escaped ?? plain);
    } else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  return word === undefined ? words : [...words, word];
}
