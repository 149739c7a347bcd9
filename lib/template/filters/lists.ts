import { itemAtPath, itemOf } from '../python/access.ts';
import { calculate } from '../python/arithmetic.ts';
import { type Builtin, type Builtins, builtin } from '../python/builtin.ts';
import { asDict, asInteger, itemsOf, truthy } from '../python/coerce.ts';
import { contains, equals, order, sortedBy } from '../python/compare.ts';
import { fail } from '../python/errors.ts';
import { checkItems, deeper, spend } from '../python/limits.ts';
import { Random } from '../python/random.ts';
import { reversed } from '../python/string-methods.ts';
import { joined, str } from '../python/text.ts';
import { Dict, isInteger, need, tuple, Undefined, type Value } from '../python/values.ts';
import { attributeOr } from './selection.ts';

export const folded = (value: Value, caseSensitive: Value): Value =>
  typeof value === 'string' && !truthy(caseSensitive) ? value.toLowerCase() : value;

const nonEmpty = (item: Value | undefined): Value => (item === undefined ? new Undefined('the list is empty') : item);

function distinct(items: Value[], keyOf = (item: Value): Value => item): Value[] {
  const texts = new Set<string>();
  const others: Value[] = [];
  return items.filter((item) => {
    const key = items.length > 1 ? need(keyOf(item)) : null;
    if (typeof key === 'string') return !texts.has(key) && texts.add(key);
    return !contains(others, key) && others.push(key);
  });
}

function extreme(sign: number): Builtin {
  return builtin('value case_sensitive? attribute?', (value, caseSensitive = false, path = null) => {
    const keyOf = (item: Value): Value => folded(itemAtPath(item, path), caseSensitive);
    const [first, ...rest] = itemsOf(value);
    return rest.reduce((best, item) => (order(keyOf(item), keyOf(best)) * sign > 0 ? item : best), nonEmpty(first));
  });
}

export function flatten(items: Value[], levels: number, skipNulls: boolean): Value[] {
  const flat = items.flatMap((item) => {
    const known = skipNulls || levels > 0 ? need(item) : item;
    if (skipNulls && (known === null || known === 'None' || known === 'null')) return [];
    return Array.isArray(known) && levels > 0 ? deeper(() => flatten(known, levels - 1, skipNulls)) : [known];
  });
  checkItems(flat.length);
  return flat;
}

export function range(start: number, stop: number, step: number): number[] {
  if (step === 0) fail('the step of a range cannot be zero');
  const length = Math.max(0, Math.ceil((stop - start) / step));
  checkItems(length);
  return Array.from({ length }, (_, index) => start + index * step);
}

export function product(lists: Value[][]): Value[][] {
  checkItems(lists.reduce((count, list) => count * list.length, lists.length));
  return lists.reduce<Value[][]>((rows, list) => rows.flatMap((row) => list.map((item) => [...row, item])), [[]]);
}

export function zip(lists: Value[][], length: number, fill: Value = null): Value[][] {
  checkItems(length * lists.length);
  return Array.from({ length }, (_, index) =>
    lists.map((list) => (index < list.length ? (list[index] ?? null) : fill)),
  );
}

function arrangements(items: Value[], size: number, ordered: boolean): Value[][] {
  spend(items.length + 10);
  if (size <= 0) return [[]];
  return items.flatMap((item, index) => {
    const rest = ordered ? items.toSpliced(index, 1) : items.slice(index + 1);
    const tails = deeper(() => arrangements(rest, size - 1, ordered));
    spend(tails.length * size);
    return tails.map((tail) => [item, ...tail]);
  });
}

function groupBy(value: Value, path: Value, fallback: Value = null, caseSensitive: Value = false): Value[] {
  const keyOf = (item: Value): Value => folded(need(attributeOr(item, path, fallback)), caseSensitive);
  const groups: [Value, Value[]][] = [];
  for (const item of sortedBy(itemsOf(value), keyOf)) {
    const last = groups.at(-1);
    if (last && equals(folded(last[0], caseSensitive), keyOf(item))) last[1].push(item);
    else groups.push([need(attributeOr(item, path, fallback)), [item]]);
  }
  return groups.map((group) => tuple(group, ['grouper', 'list']));
}

function positive(count: Value): number {
  checkItems(asInteger(count));
  return asInteger(count) > 0 ? asInteger(count) : fail('the count must be at least 1');
}

function batch(value: Value, count: Value, fill: Value = null): Value[] {
  const [items, size] = [itemsOf(value), positive(count)];
  return Array.from({ length: Math.ceil(items.length / size) }, (_, row) => {
    const part = items.slice(row * size, (row + 1) * size);
    return fill === null ? part : [...part, ...Array<Value>(size - part.length).fill(fill)];
  });
}

function slices(value: Value, count: Value, fill: Value = null): Value[] {
  const [items, length] = [itemsOf(value), positive(count)];
  const longer = items.length % length;
  const start = (index: number): number => index * Math.floor(items.length / length) + Math.min(index, longer);
  return Array.from({ length }, (_, index) => [
    ...items.slice(start(index), start(index + 1)),
    ...(fill !== null && index >= longer ? [fill] : []),
  ]);
}

function random(end: Value, start: Value = null, step: Value = null, seed: Value = null): Value {
  const source = new Random(seed);
  if (!isInteger(end)) {
    const items = itemsOf(end);
    if (start !== null || step !== null) fail('start and step can only be used with a number');
    return items[source.below(items.length)] ?? null;
  }
  const [from, stride] = [asInteger(start ?? 0), asInteger(step ?? 1) || 1];
  return from + stride * source.below(Math.ceil((asInteger(end) - from) / stride));
}

const among = (list: Value, wanted: boolean) => (item: Value) => contains(itemsOf(list), item) === wanted;
const difference = (a: Value, b: Value): Value[] => distinct(itemsOf(a).filter(among(b, false)));
const length = builtin('value', (value) => itemsOf(value).length);

export const LIST_FILTERS: Builtins = {
  length,
  count: length,
  list: builtin('value', (value) => [...itemsOf(value)]),
  first: builtin('value', (value) => nonEmpty(itemsOf(value)[0])),
  last: builtin('value', (value) => nonEmpty(itemsOf(value).at(-1))),
  reverse: builtin('value', (value) => (typeof value === 'string' ? reversed(value) : itemsOf(value).toReversed())),
  join: builtin('value d? attribute?', (value, separator = '', path = null) =>
    joined(itemsOf(value), str(separator), (item) => str(itemAtPath(item, path))),
  ),
  sort: builtin(
    'value reverse? case_sensitive? attribute?',
    (value, reverse = false, caseSensitive = false, path = null) => {
      const paths = typeof path === 'string' ? path.split(',') : [path];
      const keyOf = (item: Value): Value => paths.map((one) => folded(itemAtPath(item, one), caseSensitive));
      return sortedBy(itemsOf(value), keyOf, truthy(reverse));
    },
  ),
  unique: builtin('value case_sensitive? attribute?', (value, caseSensitive = false, path = null) =>
    distinct(itemsOf(value), (item) => folded(itemAtPath(item, path), caseSensitive)),
  ),
  min: extreme(-1),
  max: extreme(1),
  sum: builtin('value attribute? start?', (value, path = null, start = 0) =>
    itemsOf(value).reduce((total, item) => calculate('+', total, itemAtPath(item, path)), start),
  ),
  flatten: builtin('value levels? skip_nulls?', (value, levels = null, skipNulls = true) =>
    flatten(itemsOf(value), levels === null ? Number.POSITIVE_INFINITY : asInteger(levels), truthy(skipNulls)),
  ),
  union: builtin('a b', (a, b) => distinct([...itemsOf(a), ...itemsOf(b)])),
  intersect: builtin('a b', (a, b) => distinct(itemsOf(a).filter(among(b, true)))),
  difference: builtin('a b', difference),
  symmetric_difference: builtin('a b', (a, b) => [...difference(a, b), ...difference(b, a)]),
  zip: builtin('**options *lists', (options, ...values) => {
    const lists = values.map(itemsOf);
    const lengths = lists.map((list) => list.length);
    if (truthy(asDict(options).at('strict')) && new Set(lengths).size > 1) fail('the lists differ in length');
    return zip(lists, Math.min(...lengths)).map((row) => tuple(row));
  }),
  zip_longest: builtin('**options *lists', (options, ...values) => {
    const lists = values.map(itemsOf);
    return zip(lists, Math.max(...lists.map((list) => list.length)), asDict(options).at('fillvalue')).map((row) =>
      tuple(row),
    );
  }),
  product: builtin('**options *lists', (options, ...values) => {
    const lists = Array.from({ length: positive(asDict(options).at('repeat', 1)) }, () => values.map(itemsOf));
    return product(lists.flat()).map((row) => tuple(row));
  }),
  permutations: builtin('value r?', (value, size = null) =>
    arrangements(itemsOf(value), asInteger(size ?? itemsOf(value).length), true).map((row) => tuple(row)),
  ),
  combinations: builtin('value r', (value, size) =>
    arrangements(itemsOf(value), asInteger(size), false).map((row) => tuple(row)),
  ),
  groupby: builtin('value attribute default? case_sensitive?', groupBy),
  batch: builtin('value linecount fill_with?', batch),
  slice: builtin('value slices fill_with?', slices),
  attr: builtin('value name', (value, name) => itemOf(value instanceof Dict ? new Dict() : value, name)),
  random: builtin('end start? step? seed?', random),
  shuffle: builtin('value seed?', (value, seed = null) =>
    new Random(truthy(seed) ? seed : null).shuffled(itemsOf(value)),
  ),
};
