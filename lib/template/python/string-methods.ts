import { type Builtin, type Builtins, builtin } from './builtin.ts';
import { asInteger, asString, itemsOf, listOf, truthy } from './coerce.ts';
import { fail } from './errors.ts';
import { joined, padded, splitLines } from './text.ts';
import { tuple, type Value } from './values.ts';

function method(signature: string, body: (text: string, ...args: Value[]) => Value): Builtin {
  return builtin(`self ${signature}`, (self, ...args) => body(asString(self), ...args));
}

export function strip(text: string, characters: Value, sides: 'left' | 'right' | 'both' = 'both'): string {
  const unwanted = (character = ''): boolean =>
    characters === null ? /\s/.test(character) : asString(characters).includes(character);
  const all = [...text];
  let [start, end] = [0, all.length];
  while (sides !== 'right' && start < end && unwanted(all[start])) start++;
  while (sides !== 'left' && end > start && unwanted(all[end - 1])) end--;
  return all.slice(start, end).join('');
}

export function split(text: string, separator: Value = null, limit: Value = -1): string[] {
  const most = asInteger(limit) < 0 ? Number.POSITIVE_INFINITY : asInteger(limit);
  if (separator === '') fail('the separator is empty');
  if (separator === null) {
    const words = [...text.matchAll(/\S+/g)];
    const rest = words[most];
    return [...words.slice(0, most).map(([word]) => word), ...(rest ? [text.slice(rest.index)] : [])];
  }
  const parts = text.split(asString(separator));
  return parts.length > most ? [...parts.slice(0, most), parts.slice(most).join(asString(separator))] : parts;
}

export const reversed = (text: string): string => [...text].reverse().join('');

export function replace(text: string, old: string, replacement: string, limit: number): string {
  if (old !== '') return joined(split(text, old, limit), replacement, String);
  const pieces = ['', ...text, ''];
  const kept = limit < 0 || limit >= pieces.length ? pieces : [...pieces.slice(0, limit), pieces.slice(limit).join('')];
  return joined(kept, replacement, String);
}

export function capitalize(text: string): string {
  return text.toLowerCase().replace(/^./su, (first) => first.toUpperCase());
}

export function center(text: string, width: number, fill = ' '): string {
  const length = [...text].length;
  const room = Math.max(0, width - length);
  // Python puts the odd space on the left when the width is odd.
  return padded(padded(text, length + Math.floor(room / 2) + (room & width & 1), '>', fill), width, '<', fill);
}

const title = (text: string): string => text.replace(/\p{L}+/gu, capitalize);
export const isLower = (text: string): boolean => /\p{Ll}/u.test(text) && !/\p{Lu}/u.test(text);
export const isUpper = (text: string): boolean => /\p{Lu}/u.test(text) && !/\p{Ll}/u.test(text);

/** A method that looks for something between two positions. `body` gets that part, and where it starts. */
function searching(body: (part: string, sought: Value, offset: number) => Value): Builtin {
  return method('sub start? end?', (text, sought, start = null, end = null) => {
    const all = [...text];
    const from = start === null ? 0 : asInteger(start);
    const part = all.slice(from, end === null ? undefined : asInteger(end)).join('');
    return body(part, sought, from < 0 ? Math.max(0, all.length + from) : from);
  });
}

function finding(direction: 'indexOf' | 'lastIndexOf', required: boolean): Builtin {
  return searching((part, sought, offset) => {
    const index = part[direction](asString(sought));
    if (index >= 0) return offset + [...part.slice(0, index)].length;
    return required ? fail('the substring was not found') : -1;
  });
}

function partition(direction: 'indexOf' | 'lastIndexOf'): Builtin {
  return method('sep', (text, separator) => {
    const sought = asString(separator) || fail('the separator is empty');
    const index = text[direction](sought);
    if (index < 0) return tuple(direction === 'indexOf' ? [text, '', ''] : ['', '', text]);
    return tuple([text.slice(0, index), sought, text.slice(index + sought.length)]);
  });
}

const matching = (pattern: RegExp): Builtin => method('', (text) => pattern.test(text));

export const STRING_METHODS: Builtins = {
  lower: method('', (text) => text.toLowerCase()),
  casefold: method('', (text) => text.toUpperCase().toLowerCase()),
  upper: method('', (text) => text.toUpperCase()),
  capitalize: method('', capitalize),
  title: method('', title),
  swapcase: method('', (text) => text.replace(/./gsu, (one) => (isLower(one) ? one.toUpperCase() : one.toLowerCase()))),
  strip: method('chars?', (text, characters = null) => strip(text, characters)),
  lstrip: method('chars?', (text, characters = null) => strip(text, characters, 'left')),
  rstrip: method('chars?', (text, characters = null) => strip(text, characters, 'right')),
  removeprefix: method('prefix', (text, prefix) =>
    text.slice(text.startsWith(asString(prefix)) ? asString(prefix).length : 0),
  ),
  removesuffix: method('suffix', (text, suffix) =>
    text.endsWith(asString(suffix)) ? text.slice(0, text.length - asString(suffix).length) : text,
  ),
  split: method('sep? maxsplit?', split),
  rsplit: method('sep? maxsplit?', (text, separator = null, limit = -1) =>
    split(reversed(text), separator === null ? null : reversed(asString(separator)), limit)
      .map(reversed)
      .reverse(),
  ),
  splitlines: method('keepends?', (text, keepEnds = false) => splitLines(text, truthy(keepEnds))),
  partition: partition('indexOf'),
  rpartition: partition('lastIndexOf'),
  join: method('iterable', (text, items) => joined(itemsOf(items), text, asString)),
  replace: method('old new count?', (text, old, replacement, limit = -1) =>
    replace(text, asString(old), asString(replacement), asInteger(limit)),
  ),
  startswith: searching((part, prefixes) => listOf(prefixes).some((prefix) => part.startsWith(asString(prefix)))),
  endswith: searching((part, suffixes) => listOf(suffixes).some((suffix) => part.endsWith(asString(suffix)))),
  count: searching((part, sought) => (sought === '' ? [...part].length + 1 : part.split(asString(sought)).length - 1)),
  find: finding('indexOf', false),
  rfind: finding('lastIndexOf', false),
  index: finding('indexOf', true),
  rindex: finding('lastIndexOf', true),
  ljust: method('width fillchar?', (text, width, fill = ' ') => padded(text, asInteger(width), '<', asString(fill))),
  rjust: method('width fillchar?', (text, width, fill = ' ') => padded(text, asInteger(width), '>', asString(fill))),
  center: method('width fillchar?', (text, width, fill = ' ') => center(text, asInteger(width), asString(fill))),
  zfill: method('width', (text, width) => {
    const sign = /^[+-]/.exec(text)?.[0] ?? '';
    return sign + padded(text.slice(sign.length), asInteger(width) - sign.length, '>', '0');
  }),
  isdigit: matching(/^\p{Nd}+$/u),
  isdecimal: matching(/^\p{Nd}+$/u),
  isnumeric: matching(/^\p{N}+$/u),
  isalpha: matching(/^\p{L}+$/u),
  isalnum: matching(/^[\p{L}\p{N}]+$/u),
  isspace: matching(/^\s+$/),
  isascii: matching(/^\p{ASCII}*$/u),
  islower: method('', isLower),
  isupper: method('', isUpper),
  istitle: method('', (text) => /\p{Lu}/u.test(text) && title(text) === text),
};
