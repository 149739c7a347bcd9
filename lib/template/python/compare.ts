import { UNKNOWN } from '../../common/values.ts';
import type { Comparison } from '../syntax/ast.ts';
import { asArray, asNumber } from './coerce.ts';
import { fail, UNKNOWN_NEEDED } from './errors.ts';
import { deeper, spend } from './limits.ts';
import { Dict, Instance, isNumeric, isTuple, need, orUnknown, typeName, type Value } from './values.ts';

/** Whether any item passes. One that does outweighs the others being unknown. */
export function anyOf<T>(items: readonly T[], passes: (item: T) => boolean): boolean {
  let unknown = false;
  for (const item of items) {
    spend(0.03);
    const result = orUnknown(() => passes(item));
    if (result === true) return true;
    unknown ||= result === UNKNOWN;
  }
  if (unknown) throw UNKNOWN_NEEDED;
  return false;
}

export function equals(left: Value, right: Value): boolean {
  const [a, b] = [need(left), need(right)];
  if (isNumeric(a) && isNumeric(b)) return order(a, b) === 0;
  if (Array.isArray(a) && Array.isArray(b)) {
    if (a.length !== b.length || isTuple(a) !== isTuple(b)) return false;
    return !deeper(() => anyOf([...a.keys()], (index) => !equals(a[index] ?? null, b[index] ?? null)));
  }
  if (a instanceof Dict && b instanceof Dict) {
    if (a.keys().length !== b.keys().length) return false;
    return !deeper(() => anyOf(a.keys(), (key) => !b.has(key) || !equals(a.at(key), b.at(key))));
  }
  return a === b || (areTimes(a, b) && order(a, b) === 0);
}

/** A date or a length of time. */
export class Timed extends Instance {
  constructor(
    type: string,
    readonly milliseconds: number,
  ) {
    super(type);
  }
}

const areTimes = (a: Value, b: Value): boolean => a instanceof Timed && b instanceof Timed && a.type === b.type;

function magnitude(value: Value): number | bigint {
  if (value instanceof Timed) return value.milliseconds;
  return typeof value === 'bigint' ? value : asNumber(value);
}

/** Negative, zero or positive, by Python's ordering. */
export function order(a: Value, b: Value): number {
  if (typeof a === 'string' && typeof b === 'string') return a < b ? -1 : Number(a > b);
  if ((isNumeric(a) && isNumeric(b)) || areTimes(a, b)) {
    const [x, y] = [magnitude(a), magnitude(b)];
    return x < y ? -1 : x > y ? 1 : x >= y ? 0 : Number.NaN;
  }
  if (Array.isArray(a) && Array.isArray(b) && isTuple(a) === isTuple(b)) {
    const index = a.findIndex((item, at) => at >= b.length || !equals(item, b[at] ?? null));
    if (index < 0 || index >= b.length) return a.length - b.length;
    return deeper(() => order(a[index] ?? null, b[index] ?? null));
  }
  return fail(`cannot compare ${typeName(a)} with ${typeName(b)}`, conversionHint(a, b));
}

export function conversionHint(a: Value, b: Value): string | undefined {
  const mixed = [a, b].some((value) => typeof value === 'string') && [a, b].some(isNumeric);
  return mixed ? 'Convert text to a number with | int, or join texts with ~.' : undefined;
}

export function contains(container: Value, item: Value): boolean {
  if (container instanceof Dict) return container.has(item);
  if (typeof container !== 'string') return anyOf(asArray(container), (candidate) => equals(candidate, item));
  return typeof item === 'string' ? container.includes(item) : fail(`cannot look for ${typeName(item)} in a string`);
}

export const COMPARISONS: Record<Comparison, (a: Value, b: Value) => boolean> = {
  '==': equals,
  '!=': (a, b) => !equals(a, b),
  '<': (a, b) => order(a, b) < 0,
  '<=': (a, b) => order(a, b) <= 0,
  '>': (a, b) => order(a, b) > 0,
  '>=': (a, b) => order(a, b) >= 0,
  in: (a, b) => contains(b, a),
  'not in': (a, b) => !contains(b, a),
};

export function sortedBy<T>(items: readonly T[], keyOf: (item: T) => Value, reverse = false): T[] {
  const keyed = items.map((item) => ({ item, key: keyOf(item) }));
  return keyed.sort((a, b) => (reverse ? order(b.key, a.key) : order(a.key, b.key))).map(({ item }) => item);
}
