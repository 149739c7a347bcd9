import { messageOf } from '../../../common/errors.ts';
import { badParameters, fail } from './errors.ts';

export type Major = 8 | 9;

/** A parameter, or one key of a property string. */
export interface Field {
  type: 'string' | 'integer' | 'number' | 'boolean';
  required?: boolean;
  /** Bounds of a number, or of a text's length. */
  min?: number;
  max?: number;
  values?: readonly string[];
  pattern?: RegExp;
  /** Says what is wrong with the format, if anything. */
  check?: (value: string, major: Major) => string | undefined;
  /** Words split on commas, semicolons and spaces, each of which is checked. */
  list?: boolean;
  /** May be given several times. The values reach the handler with NUL between them. */
  repeated?: boolean;
  properties?: Format;
  /** Another parameter that must come with this one. */
  requires?: string;
  /** Unknown to Proxmox VE 8. */
  since9?: boolean;
}

export type Fields = Record<string, Field>;
export type Properties = Record<string, string>;

/** A property string: `key=value` pairs with commas between, of which the `bare` key may be left unnamed. */
export interface Format {
  fields: Fields;
  bare?: string;
  /** Rewrites a pair that is short for others. */
  expand?: (key: string, value: string) => Properties | undefined;
}

export const text: Field = { type: 'string' };
export const flag: Field = { type: 'boolean' };
export const integer = (min?: number, max?: number): Field => ({ type: 'integer', min, max });
export const decimal = (min?: number, max?: number): Field => ({ type: 'number', min, max });
export const oneOf = (words: string): Field => ({ type: 'string', values: words.split(' ') });
export const matching = (pattern: RegExp): Field => ({ type: 'string', pattern });
export const required = (field: Field): Field & { required: true } => ({ ...field, required: true });
export const since9 = (field: Field): Field => ({ ...field, since9: true });
export const listOf = (field: Field): Field => ({ ...field, list: true });
export const properties = (fields: Fields, bare?: string): Field => ({ type: 'string', properties: { fields, bare } });

/** A named format, whose complaint may quote the value. */
export function format(valid: RegExp | ((value: string) => boolean), complaint: string): Field {
  const passes = (value: string): boolean => (valid instanceof RegExp ? valid.test(value) : valid(value));
  return { type: 'string', check: (value) => (passes(value) ? undefined : complaint.replace('%s', () => value)) };
}

export function splitList(words: string | undefined): string[] {
  return (words ?? '').split(/[\s,;]+/).filter(Boolean);
}

const UNKNOWN = 'property is not defined in schema and the schema does not allow additional properties';
const SHAPES = { boolean: /^[01]$/, integer: /^[+-]?\d+$/, number: /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i };
const BOOLEAN_WORDS: Properties = { on: '1', yes: '1', true: '1', off: '0', no: '0', false: '0' };

function fieldOf(fields: Fields, key: string, major: Major): Field | undefined {
  const field = Object.hasOwn(fields, key) ? fields[key] : undefined;
  return field?.since9 && major < 9 ? undefined : field;
}

export function parseProperties({ fields, bare, expand }: Format, source: string): Properties {
  const parsed: Properties = {};
  for (const part of source.split(',').filter((piece) => piece.trim() !== '')) {
    const [, named, given = part] = /^([^=]+)=(.+)$/s.exec(part) ?? [];
    if (!named && part.includes('=')) fail('missing key in comma-separated list property');
    const name = named ?? bare ?? fail('value without key, but schema does not define a default key');
    for (const [key, value] of Object.entries(expand?.(name, given) ?? { [name]: given })) {
      if (Object.hasOwn(parsed, key)) fail(`duplicate key in comma-separated list property: ${key}`);
      parsed[key] = (fields[key]?.type === 'boolean' && BOOLEAN_WORDS[value.toLowerCase()]) || value;
    }
  }
  return parsed;
}

/** The given value first, then the other keys in alphabetical order. */
export function printProperties(first: string, rest: Record<string, string | undefined>): string {
  const keys = Object.keys(rest).filter((key) => rest[key] !== undefined);
  return [first, ...keys.sort().map((key) => `${key}=${rest[key]}`)].join(',');
}

function formatProblem(name: string, field: Field, value: string, major: Major): string | undefined {
  if (field.properties) {
    try {
      const found = Object.entries(
        problemsOf(field.properties.fields, parseProperties(field.properties, value), major),
      );
      if (found.length > 0) return ['format error', ...found.map(([key, why]) => `${name}.${key}: ${why}`)].join('\n');
    } catch (error) {
      return messageOf(error);
    }
  }
  return (field.list ? splitList(value) : [value]).map((word) => field.check?.(word, major)).find(Boolean);
}

function valueProblem(name: string, field: Field, value: string, major: Major): string | undefined {
  const { type, min = -Infinity, max = Infinity, values, pattern } = field;
  if (type !== 'string' && !SHAPES[type].test(value)) return `type check ('${type}') failed - got '${value}'`;
  const malformed = formatProblem(name, field, value, major);
  if (malformed) return `invalid format - ${malformed}\n`;
  if (values && !values.includes(value)) {
    return `value '${value}' does not have a value in the enumeration '${values.join(', ')}'`;
  }
  if (pattern && !pattern.test(value)) return 'value does not match the regex pattern';
  if (type === 'string') {
    if (value.length > max) return `value may only be ${max} characters long`;
    return value.length < min ? `value must be at least ${min} characters long` : undefined;
  }
  if (Number(value) > max) return `value must have a maximum value of ${max}`;
  return Number(value) < min ? `value must have a minimum value of ${min}` : undefined;
}

/** The text that a value from a form or from JSON stands for, if the field can take such a value at all. */
function asText(field: Field | undefined, value: unknown): string | undefined {
  if (typeof value === 'string' || typeof value === 'number') return String(value);
  if (typeof value === 'boolean' && field?.type === 'boolean') return value ? '1' : '0';
  if (Array.isArray(value) && field?.repeated) return value.join('\0');
  return Array.isArray(value) && field?.list ? value.join(',') : undefined;
}

function perlType(value: unknown): string {
  if (value === null) return 'undefined value';
  if (typeof value === 'boolean') return 'JSON::PP::Boolean';
  return Array.isArray(value) ? 'ARRAY' : 'HASH';
}

function problemsOf(fields: Fields, given: Record<string, unknown>, major: Major): Properties {
  const problems: Properties = {};
  for (const [key, value] of Object.entries(given)) {
    const field = fieldOf(fields, key, major);
    const plain = asText(field, value);
    if (!field) problems[key] = UNKNOWN;
    else if (plain === undefined) problems[key] = `type check ('${field.type}') failed - got ${perlType(value)}`;
    else {
      const problem = valueProblem(key, field, plain, major);
      if (problem) problems[key] = problem;
      if (field.requires && !(field.requires in given))
        problems[field.requires] = `missing property required by '${key}'`;
    }
  }
  for (const key in fields) {
    if (fields[key]?.required && !(key in given)) problems[key] = 'property is missing and it is not optional';
  }
  return problems;
}

/** Every value as text, unchecked. What cannot be text is left out. */
export function asTexts(fields: Fields, given: Record<string, unknown>): Properties {
  const entries = Object.entries(given).map(([key, value]) => [key, asText(fields[key], value)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function validate(fields: Fields, given: Record<string, unknown>, major: Major): void {
  const problems = problemsOf(fields, given, major);
  if (Object.keys(problems).length > 0) badParameters(problems);
}
