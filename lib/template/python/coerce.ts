// Takes a value as the kind that an operation needs, or says what it is instead.
import { fail } from './errors.ts';
import { checkItems } from './limits.ts';
import { Dict, isFloat, isNumeric, need, typeName, type Value, WholeFloat } from './values.ts';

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

/** The list itself, or any other value as a list of one. */
export const listOf = (value: Value): Value[] => (Array.isArray(need(value)) ? asArray(value) : [value]);
