import type { Files } from '../files.ts';
import { calculate } from './arithmetic.ts';
import { type Command, Failure, type Part, type Word } from './syntax.ts';

/** What expanding a word needs of the shell. */
interface WordScope {
  readonly files: Files;
  readonly options: ReadonlySet<string>;
  readonly positional: string[];
  lookUp(name: string): string | undefined;
  split(text: string): string[];
  capture(command: Command): Promise<string>;
}

interface Piece {
  text: string;
  quoted: boolean;
}

/** Divides two fields. */
const GAP = undefined;
type Pieces = (Piece | typeof GAP)[];

const escaped = (text: string): string => text.replace(/[^\w/]/g, '\\$&');

/** A regular expression's source for a pattern, in which `any` is what a wildcard matches. */
function patternOf(pieces: Pieces, any = '[^]'): string {
  const glob = pieces.map((piece) => (piece?.quoted ? escaped(piece.text) : (piece?.text ?? ' '))).join('');
  return glob.replace(/\\.|\[!?[^\]]+\]|[^\w/]/gs, (token) => {
    if (token === '*') return `${any}*`;
    if (token === '?') return any;
    return token.length > 1 ? token.replace(/^\[!/, '[^') : escaped(token);
  });
}

function trimmed(value: string, operator: string, pattern: string): string {
  const whole = new RegExp(`^${pattern}$`);
  const lengths = Array.from({ length: value.length + 1 }, (_, length) => length);
  for (const length of operator.length === 2 ? lengths.reverse() : lengths) {
    const cut = operator.startsWith('#') ? length : value.length - length;
    const [head, tail] = [value.slice(0, cut), value.slice(cut)];
    if (operator.startsWith('#') ? whole.test(head) : whole.test(tail)) return operator.startsWith('#') ? tail : head;
  }
  return value;
}

async function substituted(shell: WordScope, part: Exclude<Part, { kind: 'text' }>): Promise<string> {
  if (part.kind === 'command') return (await shell.capture(part.body)).replace(/\n+$/, '');
  if (part.kind === 'arithmetic') {
    return String(calculate(await expandText(shell, part.expression), (name) => shell.lookUp(name)));
  }
  const { name, operator, argument = [] } = part;
  const value = shell.lookUp(name);
  if (!operator) {
    if (value === undefined && shell.options.has('u')) throw new Failure(`${name}: parameter not set`, 2);
    return value ?? '';
  }
  if (/[%#]/.test(operator)) return trimmed(value ?? '', operator, patternOf(await piecesOf(shell, argument, false)));
  const isSet = operator.startsWith(':') ? Boolean(value) : value !== undefined;
  if (operator.endsWith('+')) return isSet ? expandText(shell, argument) : '';
  return isSet ? (value ?? '') : expandText(shell, argument);
}

async function piecesOf(shell: WordScope, word: Word, split: boolean): Promise<Pieces> {
  const pieces: Pieces = [];
  const addFields = (texts: string[], quoted: boolean): void => {
    for (const [index, text] of texts.entries()) pieces.push(...(index > 0 ? [GAP] : []), { text, quoted });
  };
  for (const part of word) {
    const { quoted } = part;
    if (part.kind === 'text') {
      const mayBeHome = part === word[0] && !quoted;
      pieces.push({
        text: mayBeHome ? part.text.replace(/^~(?=\/|$)/, shell.lookUp('HOME') ?? '~') : part.text,
        quoted,
      });
    } else if (part.kind === 'parameter' && part.name === '@' && quoted) addFields(shell.positional, true);
    else {
      const text = await substituted(shell, part);
      addFields(quoted || !split ? [text] : shell.split(text), quoted);
    }
  }
  return pieces;
}

/** A word as one text, as in an assignment. */
export async function expandText(shell: WordScope, word: Word): Promise<string> {
  return (await piecesOf(shell, word, false)).map((piece) => piece?.text ?? ' ').join('');
}

export async function matches(shell: WordScope, pattern: Word, text: string): Promise<boolean> {
  return new RegExp(`^${patternOf(await piecesOf(shell, pattern, false))}$`).test(text);
}

function pathsOrText(shell: WordScope, field: Piece[]): string[] {
  const text = field.map((piece) => piece.text).join('');
  if (!text && !field.some(({ quoted }) => quoted)) return [];
  if (text === '[' || !field.some((piece) => !piece.quoted && /[*?[]/.test(piece.text))) return [text];
  const paths = shell.files.matching(patternOf(field, '(?:(?!(?<=^|/)\\.)[^/])'));
  return paths.length > 0 ? paths : [text];
}

/** Words as a command's arguments: substituted, split into fields, and matched against paths. */
export async function expandFields(shell: WordScope, words: Word[]): Promise<string[]> {
  const fields: Piece[][] = [];
  for (const word of words) {
    fields.push([]);
    for (const piece of await piecesOf(shell, word, true)) {
      if (piece) fields.at(-1)?.push(piece);
      else fields.push([]);
    }
  }
  return fields.flatMap((field) => pathsOrText(shell, field));
}
