import { UNKNOWN } from '../../common/values.ts';
import { itemOf } from '../python/access.ts';
import { type Builtins, builtin } from '../python/builtin.ts';
import { asArray, asDict, asString, itemsOf, listOf, truthy } from '../python/coerce.ts';
import { dictFrom, pairsOf } from '../python/collection-methods.ts';
import { contains, equals, sortedBy } from '../python/compare.ts';
import { fail } from '../python/errors.ts';
import { checkItems, deeper } from '../python/limits.ts';
import { repr } from '../python/text.ts';
import { Dict, need, orUnknown, tuple, typeName, type Value } from '../python/values.ts';
import { flatten, folded } from './lists.ts';

type ListMerge = (old: Value[], given: Value[]) => Value[];

const without = (old: Value[], given: Value[]): Value[] => old.filter((item) => !contains(given, item));
const LIST_MERGES = new Map<string, ListMerge | undefined>([
  ['replace', undefined],
  ['keep', (old) => old],
  ['append', (old, given) => [...old, ...given]],
  ['prepend', (old, given) => [...given, ...old]],
  ['append_rp', (old, given) => [...without(old, given), ...given]],
  ['prepend_rp', (old, given) => [...given, ...without(old, given)]],
]);

function merge(base: Dict, overlay: Dict, recursive: boolean, mergeLists: ListMerge | undefined): Dict {
  const result = base.copy().update(overlay);
  if (!recursive && !mergeLists) return result;
  // Ansible leaves equal mappings alone, so their lists are not doubled.
  const alike = mergeLists ? orUnknown(() => equals(base, overlay)) : false;
  if (alike === true) return overlay.copy();
  for (const key of overlay.keys().filter((one) => base.has(one))) {
    const given = overlay.at(key);
    if (!(given instanceof Dict ? recursive : Array.isArray(given) && mergeLists)) continue;
    const old = base.at(key);
    if (old === UNKNOWN) result.set(key, old);
    else if (old instanceof Dict && given instanceof Dict)
      result.set(
        key,
        deeper(() => merge(old, given, recursive, mergeLists)),
      );
    else if (Array.isArray(old) && Array.isArray(given) && mergeLists) {
      checkItems(old.length + given.length);
      result.set(key, alike === UNKNOWN ? alike : orUnknown(() => mergeLists(old, given)));
    }
  }
  return result;
}

function combine(named: Value, ...terms: Value[]): Value {
  const options = asDict(named);
  if (options.keys().some((key) => key !== 'recursive' && key !== 'list_merge'))
    fail('the options are recursive and list_merge');
  const how = asString(options.at('list_merge', 'replace'));
  if (!LIST_MERGES.has(how)) fail(`list_merge must be one of ${[...LIST_MERGES.keys()].join(', ')}`);
  const recursive = truthy(options.at('recursive'));
  // From the last to the first, as Ansible does: the order matters where a scalar stands between two mappings.
  return flatten(terms, 1, true)
    .map(asDict)
    .reduceRight((overlay, base) => merge(base, overlay, recursive, LIST_MERGES.get(how)), new Dict());
}

function required(item: Value, key: Value): Value {
  return asDict(item).has(key) ? asDict(item).at(key) : fail(`an item has no key ${repr(key)}`);
}

export function subelements(value: Value, path: Value, skipMissing: Value = false): Value[][] {
  const keys = typeof path === 'string' ? path.split('.') : asArray(path);
  const elements = value instanceof Dict ? value.entries().map(([, item]) => item) : asArray(value);
  return elements.flatMap((element) => {
    let inner = element;
    for (const key of keys) {
      if (truthy(skipMissing) && !asDict(inner).has(key)) return [];
      inner = required(inner, key);
    }
    return asArray(inner).map((item) => tuple([element, item]));
  });
}

function rekey(value: Value, key: Value, duplicates: Value = 'error'): Dict {
  if (duplicates !== 'error' && duplicates !== 'overwrite') fail('duplicates must be error or overwrite');
  const result = new Dict();
  for (const item of value instanceof Dict ? value.entries().map(([, one]) => one) : asArray(value)) {
    const name = required(item, key);
    if (duplicates === 'error' && result.has(name)) fail(`the key ${repr(name)} is not unique`);
    result.set(name, item);
  }
  return result;
}

export function dictToItems(value: Value, keyName: Value = 'key', valueName: Value = 'value'): Value[] {
  return asDict(value)
    .entries()
    .map(
      ([key, item]) =>
        new Dict([
          [keyName, key],
          [valueName, item],
        ]),
    );
}

export const MAPPING_FILTERS: Builtins = {
  combine: builtin('**options *terms', combine),
  dict2items: builtin('value key_name? value_name?', dictToItems),
  items2dict: builtin(
    'value key_name? value_name?',
    (value, keyName = 'key', valueName = 'value') =>
      new Dict(asArray(value).map((item) => [required(item, keyName), required(item, valueName)])),
  ),
  dict: builtin('value', (value) => dictFrom(itemsOf(value))),
  items: builtin('value', pairsOf),
  dictsort: builtin(
    'value case_sensitive? by? reverse?',
    (value, caseSensitive = false, by = 'key', reverse = false) => {
      if (by !== 'key' && by !== 'value') fail('by must be key or value');
      return sortedBy(
        pairsOf(value),
        (pair) => folded(pair[by === 'key' ? 0 : 1] ?? null, caseSensitive),
        truthy(reverse),
      );
    },
  ),
  extract: builtin('item container morekeys?', (item, container, more = null) =>
    [item, ...listOf(more ?? [])].reduce<Value>((of, key) => itemOf(of, need(key)), container),
  ),
  subelements: builtin('value subelements skip_missing?', subelements),
  rekey_on_member: builtin('value key duplicates?', rekey),
  type_debug: builtin('value', typeName),
};
