import { OMIT } from '../types.ts';
import { asNumber } from './coerce.ts';
import { fail } from './errors.ts';
import { checkCharacters, deeper } from './limits.ts';
import { Dict, Instance, isFloat, isTuple, need, type Value } from './values.ts';

/** Python's `str`. */
export function str(value: Value): string {
  return typeof value === 'string' ? value : repr(value);
}

/** Python's `repr`. */
export function repr(value: Value): string {
  const known = need(value);
  if (known === null) return 'None';
  if (known === OMIT) return fail('omit cannot be made into text', 'Let omit be the whole value of a parameter.');
  if (typeof known === 'boolean') return known ? 'True' : 'False';
  if (typeof known === 'string') return quoted(known);
  if (known instanceof Instance) return instanceText(known);
  if (known instanceof Dict) {
    return `{${deeper(() => joined(known.entries(), ', ', ([key, item]) => `${repr(key)}: ${repr(item)}`))}}`;
  }
  if (!Array.isArray(known)) return isFloat(known) ? floatText(asNumber(known)) : String(known);
  const items = deeper(() => joined(known, ', ', repr));
  return isTuple(known) ? `(${items}${known.length === 1 ? ',' : ''})` : `[${items}]`;
}

export function instanceText(instance: Instance): string {
  const hint = instance.type === 'function' ? 'Call it with ().' : undefined;
  return instance.text() ?? fail(`a ${instance.type} cannot be used as a value`, hint);
}

/** Joins the items' texts, refusing a result of absurd size before it is built. */
export function joined<T>(items: readonly T[], separator: string, text: (item: T) => string): string {
  const parts = items.map((item) => text(item));
  checkCharacters(parts.reduce((length, part) => length + part.length + separator.length, 0));
  return parts.join(separator);
}

export function repeated(text: string, count: number): string {
  checkCharacters(text.length * count);
  return text.repeat(Math.max(0, count));
}

function floatText(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  const size = Math.abs(value);
  if (size >= 1e16 || size < 1e-4) return paddedExponent(value.toExponential());
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

export const paddedExponent = (text: string): string => text.replace(/e([+-])(\d)$/, 'e$10$2');

const ESCAPES = new Map(Object.entries({ '\n': '\\n', '\r': '\\r', '\t': '\\t', '\\': '\\\\' }));

function quoted(text: string): string {
  const quote = text.includes("'") && !text.includes('"') ? '"' : "'";
  const escaped = text.replace(
    /[\\\p{C}]|(?! )\p{Z}/gu,
    (character) => ESCAPES.get(character) ?? codeEscape(character),
  );
  return quote + escaped.replaceAll(quote, `\\${quote}`) + quote;
}

export function codeEscape(character: string): string {
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  if (hex.length <= 2) return `\\x${hex.padStart(2, '0')}`;
  return hex.length <= 4 ? `\\u${hex.padStart(4, '0')}` : `\\U${hex.padStart(8, '0')}`;
}

export function splitLines(text: string, keepEnds = false): string[] {
  const lines = text.match(/[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+/gy) ?? [];
  return keepEnds ? lines : lines.map((line) => line.replace(/\r?\n$|\r$/, ''));
}

export function padded(text: string, width: number, align: string, fill = ' '): string {
  const room = Math.max(0, width - [...text].length);
  const left = align === '>' ? room : align === '^' ? Math.floor(room / 2) : 0;
  return repeated(fill, left) + text + repeated(fill, room - left);
}
