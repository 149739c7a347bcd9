/** A mapping's key as templates see it. */
export type Key = string | number | boolean;

type Mapping = Record<string, unknown>;

// An object has only text for keys, and lists those that look like numbers first. What that loses is kept beside it.
const asWritten = new WeakMap<Mapping, readonly Key[]>();

/** Remembers the order and the types of a mapping's keys. */
export function withKeys(mapping: Mapping, keys: readonly Key[]): Mapping {
  if (keys.some((key) => typeof key !== 'string' || /^\d+$/.test(key))) {
    asWritten.set(mapping, [...new Map(keys.map((key) => [String(key), key])).values()]);
  }
  return mapping;
}

export function keysOf(mapping: Mapping): readonly Key[] {
  return asWritten.get(mapping) ?? Object.keys(mapping);
}

export function mappingOf(entries: readonly (readonly [Key, unknown])[]): Mapping {
  return withKeys(
    Object.fromEntries(entries),
    entries.map(([key]) => key),
  );
}

export function isKey(value: unknown): value is Key {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
}
