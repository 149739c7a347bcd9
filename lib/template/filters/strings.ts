import { type Builtin, type Builtins, builtin } from '../python/builtin.ts';
import { asDict, asInteger, asString, truthy } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { percentFormat } from '../python/format.ts';
import { capitalize, center, replace, split, strip } from '../python/string-methods.ts';
import { joined, repeated, repr, splitLines, str } from '../python/text.ts';
import { tuple, type Value } from '../python/values.ts';

/** A filter that first makes text of its input. */
export function onText(signature: string, body: (text: string, ...args: Value[]) => Value): Builtin {
  return builtin(`value ${signature}`, (value, ...args) => body(str(value), ...args));
}

const HTML_ESCAPES = new Map(Object.entries({ '&': '&amp;', '<': '&lt;', '>': '&gt;', "'": '&#39;', '"': '&#34;' }));
const escapeHtml = onText('', (text) => text.replace(/[&<>'"]/g, (one) => HTML_ESCAPES.get(one) ?? one));

function indent(text: string, width: Value = 4, first: Value = false, blank: Value = false): string {
  const margin = typeof width === 'string' ? width : repeated(' ', asInteger(width));
  const lines = [...splitLines(`${text}\n`).entries()];
  return joined(lines, '\n', ([index, line]) => (truthy(index === 0 ? first : line || blank) ? margin + line : line));
}

function truncate(
  text: string,
  length: Value = 255,
  killWords: Value = false,
  end: Value = '...',
  leeway: Value = 5,
): string {
  const all = [...text];
  const room = asInteger(length) - [...asString(end)].length;
  if (room < 0) fail('the length is shorter than the ending');
  if (all.length <= asInteger(length) + asInteger(leeway)) return text;
  const kept = all.slice(0, room).join('');
  return (truthy(killWords) || !kept.includes(' ') ? kept : kept.slice(0, kept.lastIndexOf(' '))) + asString(end);
}

function wrapLine(line: string, width: number, breakWords: boolean, breakHyphens: boolean): string[] {
  const chunks = line
    .split(breakHyphens ? /(\s+)|(?<=\p{L}\p{L}-)(?=\p{L}\p{L})/u : /(\s+)/)
    .filter(Boolean)
    .reverse();
  const lines: string[] = [];
  while (chunks.length > 0) {
    if (lines.length > 0 && chunks.at(-1)?.trim() === '') chunks.pop();
    let current = '';
    while (chunks.length > 0 && current.length + (chunks.at(-1)?.length ?? 0) <= width) current += chunks.pop();
    const next = chunks.at(-1) ?? '';
    if (next.length > width && (breakWords || current === '')) {
      const taken = breakWords ? width - current.length : next.length;
      current += next.slice(0, taken);
      chunks.splice(-1, 1, next.slice(taken));
    }
    if (current.trim() !== '') lines.push(current.trimEnd());
  }
  return lines;
}

function wordWrap(
  text: string,
  width: Value = 79,
  words: Value = true,
  separator: Value = null,
  hyphens: Value = true,
): string {
  if (asInteger(width) < 1) fail('the width must be at least 1');
  const newline = asString(separator ?? '\n');
  return joined(splitLines(text), newline, (line) =>
    wrapLine(line, asInteger(width), truthy(words), truthy(hyphens)).join(newline),
  );
}

/** The first line, the start of each line of text, and the last line. */
const COMMENT_STYLES = new Map(
  Object.entries({
    plain: ['', '# ', ''],
    erlang: ['', '% ', ''],
    c: ['', '// ', ''],
    cblock: ['/*', ' * ', ' */'],
    xml: ['<!--', ' - ', '-->'],
  }),
);

function comment(text: string, style: Value = 'plain', options: Value = null): string {
  const [first = '', marker = '', last = ''] =
    COMMENT_STYLES.get(asString(style)) ?? fail(`there is no style ${repr(style)}`);
  const option = (name: string, absent: Value): string => str(asDict(options).at(name, absent));
  const [decoration, newline] = [option('decoration', marker), option('newline', '\n')];
  const [beginning, end] = [option('beginning', first), option('end', last)];
  const [prefix, postfix] = [option('prefix', decoration.trimEnd()), option('postfix', decoration.trimEnd())];
  const body = (decoration + text.replaceAll(newline, () => newline + decoration)).replaceAll(
    decoration + newline,
    () => decoration.trimEnd() + newline,
  );
  return [
    beginning && beginning + newline,
    prefix && repeated(prefix === newline ? newline : prefix + newline, Number(option('prefix_count', 1))),
    body,
    repeated(newline + postfix, Number(option('postfix_count', 1))),
    end && newline + end,
  ].join('');
}

export const TEXT_FILTERS: Builtins = {
  string: onText('', (text) => text),
  safe: onText('', (text) => text),
  lower: onText('', (text) => text.toLowerCase()),
  upper: onText('', (text) => text.toUpperCase()),
  capitalize: onText('', capitalize),
  title: onText('', (text) => text.replace(/[^-\s({[<]+/g, capitalize)),
  trim: onText('chars?', (text, characters = null) => strip(text, characters)),
  center: onText('width?', (text, width = 80) => center(text, asInteger(width))),
  replace: onText('old new count?', (text, old, replacement, limit = null) =>
    replace(text, str(old), str(replacement), asInteger(limit ?? -1)),
  ),
  split: builtin('value sep? maxsplit?', (value, separator, limit) => split(asString(value), separator, limit)),
  format: onText('**named *values', (text, named, ...values) =>
    percentFormat(text, truthy(named) ? named : tuple(values)),
  ),
  indent: builtin('value width? first? blank?', (value, ...args) => indent(asString(value), ...args)),
  truncate: onText('length? killwords? end? leeway?', truncate),
  wordwrap: onText('width? break_long_words? wrapstring? break_on_hyphens?', wordWrap),
  wordcount: onText('', (text) => text.match(/[\p{L}\p{N}_]+/gu)?.length ?? 0),
  comment: onText('style? **options', comment),
  escape: escapeHtml,
  e: escapeHtml,
  forceescape: escapeHtml,
  quote: builtin('value', (value) => {
    const text = str(value ?? '');
    return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
  }),
};
