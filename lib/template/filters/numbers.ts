import { asBigInt, calculate, negate } from '../python/arithmetic.ts';
import { type Builtins, builtin } from '../python/builtin.ts';
import { asInteger, asNumber, asString, truthy } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { fixed } from '../python/format.ts';
import { repr, str } from '../python/text.ts';
import { Moment, parseMoment } from '../python/time.ts';
import { float, integer, isFloat, isNumeric, type Value } from '../python/values.ts';

/** Python's `float(value)`, or undefined where that fails. */
function parsedFloat(value: Value): number | undefined {
  if (isNumeric(value)) return asNumber(value);
  if (typeof value !== 'string') return undefined;
  const text = value.trim().replace(/(?<=\d)_(?=\d)/g, '');
  if (/^[+-]?nan$/i.test(text)) return Number.NaN;
  if (/^[+-]?inf(inity)?$/i.test(text)) return Number(text.replace(/inf.*/i, 'Infinity'));
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : undefined;
}

const numberIn = (value: Value): number => parsedFloat(value) ?? asNumber(value);
const PREFIXES = new Map(Object.entries({ '0x': 16, '0o': 8, '0b': 2 }));

function parsedInteger(text: string, givenBase: number): bigint | undefined {
  const [, sign, written = ''] = /^([+-]?)([a-z\d]+(?:_[a-z\d]+)*)$/.exec(text.trim().toLowerCase()) ?? [];
  const prefixBase = PREFIXES.get(written.slice(0, 2));
  const base = givenBase || (prefixBase ?? 10);
  const digits = [...written.slice(base === prefixBase ? 2 : 0).replaceAll('_', '')].map((digit) =>
    Number.parseInt(digit, 36),
  );
  if (digits.length === 0 || digits.length > 4300 || digits.some((digit) => digit >= base)) return undefined;
  return digits.reduce((total, digit) => total * BigInt(base) + BigInt(digit), 0n) * (sign === '-' ? -1n : 1n);
}

function toInteger(value: Value, fallback: Value = 0, base: Value = 10): Value {
  if (typeof value === 'bigint') return value;
  const whole = typeof value === 'string' ? parsedInteger(value, asInteger(base)) : undefined;
  if (whole !== undefined) return integer(whole);
  const number = parsedFloat(value);
  return number === undefined || !Number.isFinite(number) ? fallback : integer(Math.trunc(number));
}

function round(value: Value, precision: Value = 0, method: Value = 'common'): Value {
  const [number, digits] = [asNumber(value), asInteger(precision)];
  if (method === 'ceil' || method === 'floor') return float((Math[method](number * 10 ** digits) + 0) / 10 ** digits);
  if (method !== 'common') fail('the method must be common, ceil or floor');
  if (digits >= 0) return isFloat(value) ? float(Number(fixed(number, digits))) : integer(asBigInt(value));
  const rounded = Number(fixed(number / 10 ** -digits, 0)) * 10 ** -digits;
  return isFloat(value) ? float(rounded) : integer(rounded);
}

const SCALES = 'BKMGTPEZY';
const SCALE_NAMES = ['', 'kilo', 'mega', 'giga', 'tera', 'peta', 'exa', 'zetta', 'yotta'];

function humanToBytes(size: Value, defaultUnit: Value = null, bits: Value = false): Value {
  const [, number, written] = /^(\d*\.?\d+)\s*([A-Za-z]+)?\s*$/.exec(str(size)) ?? fail(`${repr(size)} is not a size`);
  const unit = written ?? str(defaultUnit ?? 'B');
  const scale = SCALES.indexOf(unit.charAt(0).toUpperCase());
  const [letter, word] = truthy(bits) ? ['b', 'bit'] : ['B', 'byte'];
  const isValid =
    unit.length === 1 || unit === SCALES[scale] + letter || unit.toLowerCase() === SCALE_NAMES[scale] + word;
  if (scale < 0 || !isValid) fail(`${unit} is not a unit`, `Write K, M, G or T, alone or followed by ${letter}.`);
  return integer(Number(fixed(Number(number) * 1024 ** scale, 0)));
}

function humanReadable(size: Value, bits: Value = false, unit: Value = null): string {
  const number = asNumber(size);
  const fits = (letter: string, scale: number): boolean =>
    unit === null ? number >= 1024 ** scale : str(unit).toUpperCase() === letter;
  const scale = Math.max(0, [...SCALES].findLastIndex(fits));
  const word = truthy(bits) ? 'bits' : 'Bytes';
  return `${fixed(number / 1024 ** scale, 2)} ${scale === 0 ? word : SCALES.charAt(scale) + word.charAt(0)}`;
}

function fileSize(size: Value, binary: Value = false): string {
  const [bytes, base] = [numberIn(size), truthy(binary) ? 1024 : 1000];
  if (bytes < base) return bytes === 1 ? '1 Byte' : `${Math.trunc(bytes)} Bytes`;
  const scale = [...SCALES].findLastIndex((_, power) => bytes >= base ** power);
  return `${fixed(bytes / base ** scale, 1)} ${base === 1024 ? `${SCALES[scale]}i` : SCALES.charAt(scale).replace('K', 'k')}B`;
}

export const NUMBER_FILTERS: Builtins = {
  int: builtin('value default? base?', toInteger),
  float: builtin('value default?', (value, fallback = float(0)) => {
    const number = parsedFloat(value);
    return number === undefined ? fallback : float(number);
  }),
  bool: builtin('value', (value) =>
    isNumeric(value) ? asNumber(value) === 1 : typeof value === 'string' && /^(yes|on|true|1)$/i.test(value),
  ),
  abs: builtin('value', (value) => (asNumber(value) < 0 ? negate(value) : calculate('+', value, 0))),
  round: builtin('value precision? method?', round),
  pow: builtin('x y', (x, y) => calculate('**', float(asNumber(x)), y)),
  root: builtin('x base?', (x, base = 2) => calculate('**', asNumber(x), calculate('/', 1, base))),
  log: builtin('x base?', (x, base = Math.E) => {
    if (asNumber(x) <= 0) fail('the number must be above zero');
    return float(base === 10 ? Math.log10(asNumber(x)) : Math.log(asNumber(x)) / Math.log(asNumber(base)));
  }),
  human_to_bytes: builtin('size default_unit? isbits?', humanToBytes),
  human_readable: builtin('size isbits? unit?', humanReadable),
  filesizeformat: builtin('value binary?', fileSize),
  strftime: builtin('format second? utc?', (format, second = null, utc = false) =>
    Moment.at(second === null ? Date.now() : numberIn(second) * 1000, truthy(utc)).format(asString(format)),
  ),
  to_datetime: builtin('string format?', (text, format = '%Y-%m-%d %H:%M:%S') =>
    parseMoment(asString(text), asString(format)),
  ),
};
