import { keysOf, mappingOf } from './keys.ts';

export type Vars = Record<string, unknown>;

/** Stands for what only exists after a change that was not applied. A symbol, so that it can never pass for text. */
export const UNKNOWN: unique symbol = Symbol.for('ichor.unknown');
export type Unknown = typeof UNKNOWN;
export const UNKNOWN_TEXT = '(known after apply)';

export function isUnknown(value: unknown): value is Unknown {
  return value === UNKNOWN;
}

/** True for plain mappings, and false for lists and class instances. */
export function isMapping(value: unknown): value is Vars {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** Copies lists and mappings, passing every other value through `change`. */
export function mapLeaves(value: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change));
  if (!isMapping(value)) return change(value);
  return mappingOf(keysOf(value).map((key) => [key, mapLeaves(value[String(key)], change)]));
}

export function someLeaf(value: unknown, test: (leaf: unknown) => boolean): boolean {
  if (Array.isArray(value)) return value.some((item) => someLeaf(item, test));
  return isMapping(value) ? Object.values(value).some((item) => someLeaf(item, test)) : test(value);
}

/** What lies at a path through mappings and lists, or undefined. */
export function valueAt(root: unknown, path: readonly PropertyKey[]): unknown {
  const step = (value: unknown, key: PropertyKey): unknown =>
    (isMapping(value) || Array.isArray(value)) && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  return path.reduce(step, root);
}

export function containsUnknown(value: unknown): boolean {
  return someLeaf(value, isUnknown);
}

export function asList<T>(value: T | T[] | null | undefined): T[] {
  if (value === undefined || value === null) return [];
  return Array.isArray(value) ? value : [value];
}

/** Reads Ansible's spellings of yes and no; anything else gives undefined. */
export function parseBoolean(value: unknown): boolean | undefined {
  if (typeof value === 'boolean') return value;
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  if (/^(y|yes|t|true|on|1)$/i.test(String(value))) return true;
  return /^(n|no|f|false|off|0)$/i.test(String(value)) ? false : undefined;
}

export function remember<Key, Value>(
  cache: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  compute: () => Value,
): Value {
  const value = cache.get(key) ?? compute();
  cache.set(key, value);
  return value;
}

/** A number that JavaScript would write otherwise, such as 2.0. */
export class ExactNumber {
  constructor(readonly text: string) {}
}

/** Such a number as its text, and anything else as it is. */
export const exactly = (value: unknown): unknown => (value instanceof ExactNumber ? value.text : value);
