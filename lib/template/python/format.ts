import { asArray, asDict, asInteger, asNumber, wrongType } from './coerce.ts';
import { fail } from './errors.ts';
import { padded, paddedExponent, repr, str } from './text.ts';
import { Dict, isFloat, isNumeric, isTuple, type Named, type Value } from './values.ts';

interface Specification {
  fill?: string;
  align?: string;
  sign?: string;
  prefixed: boolean;
  width: number;
  grouping?: string;
  precision?: number;
  type: string;
}

/** Like toFixed, but exact ties go to the even digit, as in Python. */
export function fixed(value: number, digits: number): string {
  if (digits > 50) fail('a precision above 50 is not supported');
  if (Math.abs(value) >= 1e21) return BigInt(value) + (digits > 0 ? `.${'0'.repeat(digits)}` : '');
  if (Object.is(value, -0)) return `-${fixed(0, digits)}`;
  const exact = value.toFixed(100);
  const cut = exact.indexOf('.') + 1 + digits;
  const kept = exact.slice(0, cut).replace(/\.$/, '');
  return /^50*$/.test(exact.slice(cut)) && /[02468]$/.test(kept) ? kept : value.toFixed(digits);
}

function floatDigits(size: number, type: string, precision = 6): string {
  if (!Number.isFinite(size)) return str(size);
  if (type === '%') return `${fixed(size * 100, precision)}%`;
  if (type === 'f' || precision > 50) return fixed(size, precision);
  if (type === 'e') return paddedExponent(size.toExponential(precision));
  const significant = Math.max(1, precision);
  const exponent = Number(size.toExponential(significant - 1).split('e')[1]);
  const plain = exponent >= -4 && exponent < significant;
  const text = plain ? fixed(size, significant - 1 - exponent) : floatDigits(size, 'e', significant - 1);
  return text.replace(/(\.\d*?)0+(?=e|$)/, '$1').replace(/\.(?=e|$)/, '');
}

const BASES = new Map(Object.entries({ d: 10, x: 16, o: 8, b: 2 }));

function digitsOf(value: Value, type: string, precision: number | undefined): string {
  const base = BASES.get(type);
  if (base !== undefined)
    return BigInt(typeof value === 'bigint' ? value : asInteger(value))
      .toString(base)
      .replace('-', '');
  if (type === '' && precision === undefined) return str(value).replace(/^-/, '');
  if (!'efg%'.includes(type)) fail(`${type} is not a format for a number`);
  return floatDigits(Math.abs(asNumber(value)), type, precision);
}

function formatNumber(value: Value, spec: Specification): string {
  const type = spec.type.toLowerCase() || (isFloat(value) ? '' : 'd');
  let digits = digitsOf(value, type, spec.precision);
  const { grouping } = spec;
  if (grouping) digits = digits.replace(/^\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, grouping));
  const negative = asNumber(value) < 0 || Object.is(asNumber(value), -0);
  const lead = (negative ? '-' : (spec.sign ?? '')) + (spec.prefixed && /[xob]/.test(type) ? `0${type}` : '');
  const text =
    spec.align === '='
      ? lead + padded(digits, spec.width - lead.length, '>', spec.fill)
      : padded(lead + digits, spec.width, spec.align ?? '>', spec.fill);
  return /[A-Z]/.test(spec.type) ? text.toUpperCase() : text;
}

function formatText(text: string, { precision, width, align = '<', fill }: Specification): string {
  return padded(precision === undefined ? text : [...text].slice(0, precision).join(''), width, align, fill);
}

function percentField(value: Value, flags: string, width: number, precision: number | undefined, type: string): string {
  const align = flags.includes('-') ? '<' : '>';
  const spec: Specification = { align, width, precision, type, prefixed: flags.includes('#') };
  if (type === 's' || type === 'r') return formatText(type === 's' ? str(value) : repr(value), spec);
  if (type === 'c') return formatText(typeof value === 'string' ? value : String.fromCodePoint(asInteger(value)), spec);
  if (!/[diuxXofFeEgG]/.test(type)) fail(`%${type} is not a format`, 'Write %% for a percent sign.');
  spec.sign = ['+', ' '].find((sign) => flags.includes(sign));
  if (flags.includes('0') && align === '>') Object.assign(spec, { fill: '0', align: '=' });
  if (!'diu'.includes(type)) return formatNumber(value, spec);
  const whole = isFloat(value) ? Math.trunc(asNumber(value)) + 0 : value;
  if (precision === undefined) return formatNumber(whole, { ...spec, type: 'd' });
  const signWidth = asNumber(whole) < 0 || spec.sign ? 1 : 0;
  return padded(
    formatNumber(whole, { ...spec, type: 'd', fill: '0', align: '=', width: precision + signWidth }),
    width,
    align,
  );
}

/** Python's `text % values`. */
export function percentFormat(text: string, values: Value): string {
  const pending = isTuple(values) ? [...asArray(values)] : [values];
  const next = (): Value => (pending.length > 0 ? (pending.shift() ?? null) : fail('too few values for the format'));
  const pattern = /%(?:\(([^)]*)\))?([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(.?)/gs;
  const result = text.replace(pattern, (all, key?: string, flags = '', width = '', precision?: string, type = '') => {
    if (all === '%%') return '%';
    const count = (written: string): number => (written === '*' ? asInteger(next()) : Number(written));
    const [least, most] = [count(width), precision === undefined ? undefined : count(precision)];
    if (key !== undefined && !asDict(values).has(key)) fail(`the format needs the key '${key}'`);
    return percentField(key === undefined ? next() : asDict(values).at(key), flags, least, most, type);
  });
  const mayBeUnused = values instanceof Dict || (Array.isArray(values) && !isTuple(values));
  return pending.length === 0 || mayBeUnused ? result : fail('too many values for the format');
}

function formatField(value: Value, written: string): string {
  if (written === '') return str(value);
  const match = /^(?:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d*)([,_])?(?:\.(\d+))?([a-zA-Z%]?)$/su.exec(written);
  if (!match) return fail(`${written} is not a format`);
  const [, fill, align, sign, prefixed, zero, width, grouping, precision, type = ''] = match;
  const spec: Specification = {
    fill: fill ?? zero,
    align,
    sign: sign === '-' ? undefined : sign,
    prefixed: prefixed !== undefined,
    width: Number(width),
    grouping,
    precision: precision === undefined ? undefined : Number(precision),
    type,
  };
  if (isNumeric(value)) return formatNumber(value, { ...spec, align: align ?? (zero && '=') });
  return typeof value === 'string' && /^s?$/.test(type) ? formatText(value, spec) : wrongType('a number', value);
}

/** Python's `text.format(...)`. `member` reads the parts of a field such as `{vm.name}`. */
export function braceFormat(
  text: string,
  positional: Value[],
  named: Named,
  member: (of: Value, key: Value) => Value,
): string {
  let automatic = 0;
  const fieldValue = (field: string): Value => {
    const [name = '', ...path] = field.replaceAll(']', '').split(/[.[]/);
    const value = /^\d*$/.test(name) ? positional[name === '' ? automatic++ : Number(name)] : named.get(name);
    if (value === undefined) return fail(`the format has no value for {${name}}`);
    return path.reduce<Value>((of, key) => member(of, /^\d+$/.test(key) ? Number(key) : key), value);
  };
  const pattern = /\{\{|\}\}|\{([^{}:!]*)(?:!([rs]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]/g;
  return text.replace(pattern, (all, field?: string, conversion?: string, spec: string = '') => {
    if (field === undefined) return all.length === 2 ? all.slice(1) : fail(`the format has a lone ${all}`);
    const value = fieldValue(field);
    const converted = conversion === undefined ? value : conversion === 'r' ? repr(value) : str(value);
    return formatField(
      converted,
      spec.replace(/\{([^{}]*)\}/g, (_, inner: string) => str(fieldValue(inner))),
    );
  });
}
