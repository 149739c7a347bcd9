import { IchorError } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';
import { setEntry } from './positions.ts';

const CLOSERS: Record<string, string> = { '{{': '}}', '{%': '%}', '{#': '#}' };
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\\': '\\', '"': '"', "'": "'" };

interface Word {
  start: number;
  end: number;
}

/** Splits at white space outside quotes and templates. `closed` is false if a quote was left open. */
function splitWords(text: string): { words: Word[]; closed: boolean } {
  const words: Word[] = [];
  let quote: string | undefined;
  let start: number | undefined;
  for (let at = 0; at < text.length; at += 1) {
    const character = text.charAt(at);
    if (quote === undefined && /\s/.test(character)) {
      if (start !== undefined) words.push({ start, end: at });
      start = undefined;
      continue;
    }
    start ??= at;
    const closer = CLOSERS[text.slice(at, at + 2)];
    const end = closer === undefined ? -1 : text.indexOf(closer, at + 2);
    if (end >= 0) at = end + 1;
    else if (character === '\\' && /["'\\]/.test(text.charAt(at + 1))) at += 1;
    else if (character === quote) quote = undefined;
    else if (quote === undefined && (character === '"' || character === "'")) quote = character;
  }
  if (start !== undefined) words.push({ start, end: text.length });
  return { words, closed: quote === undefined };
}

function unquote(value: string): string {
  const inner = /^(["']).*\1$/s.test(value) ? value.slice(1, -1) : value;
  return inner.replace(/\\(["'\\ntr])/g, (_, character: string) => ESCAPES[character] ?? character);
}

export interface KeyValues {
  pairs: Vars;
  /** The text without those pairs. */
  rest: string;
}

/** Takes the `key=value` words out of text: all of them, or only those with the given keys. */
export function parseKeyValues(text: string, only?: readonly string[]): KeyValues {
  const { words, closed } = splitWords(text);
  // A shell line may hold a lone quote, in a comment or a here-document.
  if (!closed && !only) throw new IchorError('a quote is not closed', { hint: 'Write key="a value".' });
  const pairs: Vars = {};
  let rest = '';
  let from = 0;
  for (const { start, end } of words) {
    const [, key, value = ''] = /^([^\s="'{]+|\{\{.*?\}\}[^\s="']*)=(.*)$/s.exec(text.slice(start, end)) ?? [];
    if (key === undefined || (only && !only.includes(key))) continue;
    setEntry(pairs, key, unquote(value));
    rest += text.slice(from, start).replace(/ $/, '');
    from = end;
  }
  rest += text.slice(from);
  return { pairs, rest: from === 0 ? rest : rest.trim() };
}
