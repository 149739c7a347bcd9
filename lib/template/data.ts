import { isKey, type Key, keysOf, mappingOf } from '../common/keys.ts';
import { isMapping, mapLeaves, UNKNOWN } from '../common/values.ts';
import { fail } from './python/errors.ts';
import { deeper, spend } from './python/limits.ts';
import { instanceText, str } from './python/text.ts';
import { Dict, float, Instance, integer, keyText, need, once, type Value, WholeFloat } from './python/values.ts';
import { isTemplate } from './syntax/parse.ts';
import { Computed, HostNames, LazyMapping, OMIT } from './types.ts';

const LAZY_COPY_COST = 30;

/** Carries a value from one scope to another, as through `hostvars`, with its laziness and its types intact. */
export class Carried extends Computed {
  constructor(readonly value: Value) {
    super(() => toData(value));
  }
}

/**
 * Turns plain data into a value of the template's own. Nothing inside it is read until it is used. Strings go through
 * `render` if there is one, and `heard` is told of each leaf.
 */
export function fromData(data: unknown, render?: (text: string) => Value, heard?: (leaf: Value) => void): Value {
  const rendered = (item: unknown): Value => fromData(item, render, heard);
  const verbatim = (item: unknown): Value => fromData(item, undefined, heard);
  if (Array.isArray(data)) {
    const isLazy = (item: unknown): boolean =>
      typeof item === 'string'
        ? render !== undefined && isTemplate(item)
        : item instanceof Computed || Array.isArray(item);
    return lazyList(
      data.length,
      (index) => rendered(data[index]),
      (index) => isLazy(data[index]),
    );
  }
  // A copy, since a template may append to it.
  if (data instanceof HostNames) return data.names().slice();
  if (data instanceof Computed && !(data instanceof Carried)) return deeper(() => verbatim(data.read()));
  if (data instanceof LazyMapping) return lazyDict(data, verbatim);
  if (isMapping(data)) {
    const keys = (): Key[] => keysOf(data).filter((key) => data[String(key)] !== undefined);
    return lazyDict({ keys, get: (key) => (Object.hasOwn(data, key) ? data[key] : undefined) }, rendered);
  }
  const leaf = typeof data === 'string' && render ? render(data) : leafFrom(data);
  return heard ? overheard(leaf, heard) : leaf;
}

/** A template may give a list or a mapping, whose leaves are then heard as they are read. */
function overheard(value: Value, heard: (leaf: Value) => void): Value {
  // A lazy copy weighs far more than a step, and a value that came through many variables has one for each.
  if (value instanceof Dict || Array.isArray(value))
    spend(LAZY_COPY_COST + (Array.isArray(value) ? value.length * 5 : 0));
  if (value instanceof Dict) return value.mapped((item) => overheard(item, heard));
  if (Array.isArray(value))
    return lazyList(
      value.length,
      (index) => overheard(value[index] ?? null, heard),
      () => true,
    );
  heard(value);
  return value;
}

function leafFrom(data: unknown): Value {
  if (data === undefined || data === null) return null;
  if (typeof data === 'string' || typeof data === 'boolean' || data === UNKNOWN || data === OMIT) return data;
  if (typeof data === 'number') return Number.isSafeInteger(data) ? data : float(data);
  if (typeof data === 'bigint') return integer(data);
  if (data instanceof Carried) return data.value;
  if (data instanceof Date) return data.toISOString();
  if (data instanceof Uint8Array) return Buffer.from(data).toString();
  return fail('a variable holds something that is not plain data');
}

function lazyDict(source: { keys(): Key[]; get(key: string): unknown }, convert: (item: unknown) => Value): Dict {
  return Dict.lazy({
    keys: () => source.keys(),
    get(key: string): Value | undefined {
      const item = source.get(key);
      return item === undefined ? undefined : convert(item);
    },
  });
}

/** An ordinary array, but for getters in the places that are lazy. */
function lazyList(length: number, read: (index: number) => Value, isLazy: (index: number) => boolean): Value[] {
  const list: Value[] = [];
  for (let index = 0; index < length; index++) {
    if (isLazy(index))
      Object.defineProperty(list, index, { get: once(() => read(index)), enumerable: true, configurable: true });
    else list.push(read(index));
  }
  return list;
}

/**
 * Plain data, in which UNKNOWN may stand. An undefined value anywhere in it is an error. If it is `exact`, a number that
 * JavaScript cannot hold as it is, such as 2.0, is carried instead, for data that templates will read again.
 */
export function toData(value: Value, exact = false): unknown {
  if (value === UNKNOWN) return value;
  const known = need(value);
  spend();
  if (Array.isArray(known))
    return deeper(() => known.filter((item) => item !== OMIT).map((item) => toData(item, exact)));
  if (known instanceof Dict) {
    const kept = (): [Value, Value][] => known.entries().filter(([, item]) => item !== OMIT);
    return deeper(() => mappingOf(kept().map(([key, item]) => [isKey(key) ? key : keyText(key), toData(item, exact)])));
  }
  if (exact && (known instanceof WholeFloat || typeof known === 'bigint')) return new Carried(known);
  if (known instanceof WholeFloat) return known.value;
  if (known instanceof Instance) return instanceText(known);
  // A number would lose digits, and JSON has no bigint.
  return typeof known === 'bigint' ? String(known) : known;
}

/** Exact data as plain data. */
export function plain(data: unknown): unknown {
  return mapLeaves(data, (leaf) => (leaf instanceof Carried ? leaf.read() : leaf));
}

/** The value as it is written into text: without what is omitted, and with lists for tuples. */
export function forOutput(value: Value): Value {
  if (Array.isArray(value)) return deeper(() => value.filter((item) => item !== OMIT).map(forOutput));
  if (!(value instanceof Dict)) return value;
  return deeper(
    () => new Dict(value.entries().flatMap(([key, item]) => (item === OMIT ? [] : [[key, forOutput(item)] as const]))),
  );
}

/** Exact data as Python writes it. */
export function asText(data: unknown): string {
  return str(fromData(data));
}
