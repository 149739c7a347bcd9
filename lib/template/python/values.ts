import { UNKNOWN, type Unknown } from '../../common/values.ts';
import { OMIT } from '../types.ts';
import { Dict } from './dict.ts';
import { fail, TemplateError, UNKNOWN_NEEDED, UnknownNeeded } from './errors.ts';
import { checkItems } from './limits.ts';

/**
 * What expressions work on. Whole numbers are ints, and bigints where a number would lose digits. Anything that looks
 * into a value must first pass it through `need`, as the helpers here do, so that UNKNOWN never yields a known answer.
 */
export type Value = Known | Undefined | Unknown;
export type Known = null | boolean | string | Numeric | Value[] | Dict | Instance | Omitted;
/** Always OMIT. TypeScript widens unique symbols in lists and callbacks, so the narrower type would only get in the way. */
type Omitted = symbol;
export type Numeric = number | bigint | WholeFloat;

/** A float such as 4.0, which JavaScript would not tell from 4. */
export class WholeFloat {
  constructor(readonly value: number) {}
}

/** What a missing variable, key or item gives. It is an error only once it is used. */
export class Undefined {
  constructor(
    readonly message: string,
    readonly hint: () => string | undefined = () => undefined,
  ) {}
}

export class UndefinedError extends TemplateError {
  constructor(readonly value: Undefined) {
    super(value.message);
  }
}

/** An object with attributes: a namespace, `loop`, a date, a function. */
export class Instance {
  constructor(
    readonly type: string,
    readonly attributes = new Dict(),
  ) {}

  /** What it is as plain data, if it can be. */
  text(): string | undefined {
    return undefined;
  }
}

export type Named = ReadonlyMap<string, Value>;

export class Callable extends Instance {
  constructor(
    readonly call: (positional: Value[], named: Named) => Value,
    attributes?: Dict,
  ) {
    super('function', attributes);
  }
}

export function need(value: Value): Known {
  if (value === UNKNOWN) throw UNKNOWN_NEEDED;
  if (value instanceof Undefined) throw new UndefinedError(value);
  return value;
}

export const isPending = (value: Value): value is Undefined | Unknown =>
  value === UNKNOWN || value instanceof Undefined;

export function orUnknown<T>(compute: () => T): T | Unknown {
  try {
    return compute();
  } catch (error) {
    if (error instanceof UnknownNeeded) return UNKNOWN;
    throw error;
  }
}

/** Gives back the unknown or undefined value that stopped a computation, as filters and variables do. */
export function orPending(compute: () => Value): Value {
  try {
    return orUnknown(compute);
  } catch (error) {
    if (error instanceof UndefinedError) return error.value;
    throw error;
  }
}

/** The lists that are tuples, with the names of their fields. */
const tuples = new WeakMap<Value[], readonly string[]>();

export function tuple(items: Value[], fields: readonly string[] = []): Value[] {
  tuples.set(items, fields);
  return items;
}

export const fieldOf = (items: Value[], name: string): Value | undefined =>
  items[tuples.get(items)?.indexOf(name) ?? -1];

export const isTuple = (value: Value): boolean => Array.isArray(value) && tuples.has(value);

export const float = (value: number): number | WholeFloat => (Number.isInteger(value) ? new WholeFloat(value) : value);

export function integer(value: bigint | number): number | bigint {
  if (typeof value === 'number' && !Number.isFinite(value)) fail(`${value} cannot be made a whole number`);
  // Adding zero turns -0 into 0.
  return Number.isSafeInteger(Number(value)) ? Number(value) + 0 : BigInt(value);
}

export const isInteger = (value: Value): value is number | bigint =>
  typeof value === 'bigint' || Number.isInteger(value);

export const isFloat = (value: Value): boolean => isNumeric(value) && typeof value !== 'boolean' && !isInteger(value);

/** As in Python, booleans count as numbers. */
export function isNumeric(value: Value): value is Numeric | boolean {
  return ['number', 'bigint', 'boolean'].includes(typeof value) || value instanceof WholeFloat;
}

export function typeName(value: Value): string {
  const known = need(value);
  if (known === null) return 'NoneType';
  if (known === OMIT) return 'omit';
  if (typeof known === 'boolean') return 'bool';
  if (typeof known === 'string') return 'str';
  if (Array.isArray(known)) return isTuple(known) ? 'tuple' : 'list';
  if (known instanceof Dict) return 'dict';
  if (known instanceof Instance) return known.type;
  return isInteger(known) ? 'int' : 'float';
}

export function wrongType(wanted: string, value: Value, hint?: string): never {
  return fail(`expected ${wanted}, not ${typeName(value)}`, hint);
}

export function asNumber(value: Value): number {
  if (value instanceof WholeFloat) return value.value;
  if (isNumeric(value)) return Number(value);
  return wrongType('a number', value, typeof value === 'string' ? 'Convert it with | int or | float.' : undefined);
}

export function asInteger(value: Value): number {
  return isFloat(value) ? wrongType('a whole number', value, 'Convert it with | int.') : asNumber(value);
}

export const asString = (value: Value): string => (typeof value === 'string' ? value : wrongType('a string', value));

export const asDict = (value: Value): Dict => (value instanceof Dict ? value : wrongType('a mapping', value));

export const asArray = (value: Value): Value[] => (Array.isArray(value) ? value : wrongType('a list', value));

/** What a loop over the value meets: items, keys or characters. */
export function itemsOf(value: Value): Value[] {
  const items = typeof value === 'string' ? [...value] : value instanceof Dict ? value.keys() : asArray(value);
  if (typeof value !== 'string') checkItems(items.length);
  return items;
}

export function truthy(value: Value): boolean {
  const known = need(value);
  if (Array.isArray(known)) return known.length > 0;
  if (known instanceof Dict) return known.keys().length > 0;
  if (isNumeric(known)) return asNumber(known) !== 0;
  return Boolean(known);
}

/** The text by which a mapping files a key. Plain data has only text for keys, so 1 and '1' are one key. */
export function keyText(key: Value): string {
  const known = need(key);
  if (Array.isArray(known) && isTuple(known)) return `(${known.map(keyText).join(', ')})`;
  if (known instanceof WholeFloat) return String(known.value);
  if (known === null || (typeof known !== 'object' && known !== OMIT)) return String(known);
  return fail(`a ${typeName(known)} cannot be a key`);
}

/** The list itself, or any other value as a list of one. */
export const listOf = (value: Value): Value[] => (Array.isArray(need(value)) ? asArray(value) : [value]);
