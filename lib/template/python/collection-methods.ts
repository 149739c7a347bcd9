import { type Builtins, builtin } from './builtin.ts';
import { asArray, asDict, asInteger, itemsOf, truthy } from './coerce.ts';
import { equals, sortedBy } from './compare.ts';
import { fail } from './errors.ts';
import { checkItems } from './limits.ts';
import { Dict, tuple, type Value } from './values.ts';

/** Python's `dict(source)`: a copy of a mapping, or a mapping made of pairs. */
export function dictFrom(source: Value): Dict {
  if (source instanceof Dict) return source.copy();
  return new Dict(
    itemsOf(source).map((pair) => {
      const items = itemsOf(pair);
      return items.length === 2 ? [items[0] ?? null, items[1] ?? null] : fail('a mapping is made of pairs');
    }),
  );
}

export const pairsOf = (dict: Value): Value[][] =>
  asDict(dict)
    .entries()
    .map((pair) => tuple(pair));

function indexIn(items: Value, sought: Value): number {
  const index = asArray(items).findIndex((item) => equals(item, sought));
  return index < 0 ? fail('the value is not in the list') : index;
}

/** Gives a list new contents in place, and None as Python's methods do. */
function refill(list: Value, items: Value[]): null {
  checkItems(items.length);
  const target = asArray(list);
  target.length = 0;
  for (const item of items) target.push(item);
  return null;
}

export const LIST_METHODS: Builtins = {
  index: builtin('self value', indexIn),
  count: builtin('self value', (self, sought) => asArray(self).filter((item) => equals(item, sought)).length),
  copy: builtin('self', (self) => [...asArray(self)]),
};

export const LIST_CHANGES: Builtins = {
  append: builtin('self ~value', (self, value) => {
    asArray(self).push(value);
    return null;
  }),
  extend: builtin('self items', (self, items) => refill(self, [...asArray(self), ...itemsOf(items)])),
  insert: builtin('self index ~value', (self, index, value) =>
    refill(self, asArray(self).toSpliced(asInteger(index), 0, value)),
  ),
  remove: builtin('self value', (self, value) => refill(self, asArray(self).toSpliced(indexIn(self, value), 1))),
  pop: builtin('self index?', (self, index = -1) => {
    const item = asArray(self).at(asInteger(index));
    if (item === undefined) return fail('the list has no such item to pop');
    refill(self, asArray(self).toSpliced(asInteger(index), 1));
    return item;
  }),
  reverse: builtin('self', (self) => refill(self, asArray(self).toReversed())),
  sort: builtin('self reverse?', (self, reverse = false) =>
    refill(
      self,
      sortedBy(asArray(self), (item) => item, truthy(reverse)),
    ),
  ),
  clear: builtin('self', (self) => refill(self, [])),
};

export const DICT_METHODS: Builtins = {
  keys: builtin('self', (self) => asDict(self).keys()),
  values: builtin('self', (self) =>
    asDict(self)
      .entries()
      .map(([, value]) => value),
  ),
  items: builtin('self', pairsOf),
  get: builtin('self key ~default?', (self, key, missing = null) => asDict(self).at(key, missing)),
  copy: builtin('self', (self) => asDict(self).copy()),
};

export const DICT_CHANGES: Builtins = {
  update: builtin('self other? **~named', (self, other = [], named) => {
    asDict(self).update(dictFrom(other)).update(asDict(named));
    return null;
  }),
  setdefault: builtin('self key ~default?', (self, key, value = null) => {
    if (!asDict(self).has(key)) asDict(self).set(key, value);
    return asDict(self).at(key);
  }),
  pop: builtin('self key *~default', (self, key, ...missing) => {
    if (missing.length === 0 && !asDict(self).has(key)) fail('the mapping has no such key to pop');
    const value = asDict(self).at(key, missing[0]);
    asDict(self).delete(key);
    return value;
  }),
  clear: builtin('self', (self) => {
    for (const key of asDict(self).keys()) asDict(self).delete(key);
    return null;
  }),
};
