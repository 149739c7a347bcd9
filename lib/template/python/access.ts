import { didYouMean } from '../../common/suggest.ts';
import { UNKNOWN } from '../../common/values.ts';
import { like } from './arithmetic.ts';
import { type Builtin, type Builtins, builtin, find, namedOf } from './builtin.ts';
import { asArray, asDict, asInteger, asString } from './coerce.ts';
import { DICT_CHANGES, DICT_METHODS, LIST_CHANGES, LIST_METHODS } from './collection-methods.ts';
import { fail, UNKNOWN_NEEDED } from './errors.ts';
import { braceFormat } from './format.ts';
import { STRING_METHODS } from './string-methods.ts';
import { repr, str } from './text.ts';
import {
  Callable,
  Dict,
  fieldOf,
  Instance,
  isInteger,
  isPending,
  isTuple,
  need,
  typeName,
  Undefined,
  type Value,
} from './values.ts';

const TEXT_METHODS: Builtins = {
  ...STRING_METHODS,
  format: builtin('self **named *values', (self, named, ...values) =>
    braceFormat(asString(self), values, namedOf(asDict(named)), itemOf),
  ),
};

export const changesInPlace = (name: string): boolean => Boolean(find(LIST_CHANGES, name) ?? find(DICT_CHANGES, name));

/** A change that could not be made leaves its target in doubt, so the whole template is unknown or undefined. */
function insisting(change: Builtin | undefined, name: string): Builtin | undefined {
  if (!change) return undefined;
  return (positional, named) => {
    const result = change(positional, named);
    if (result === UNKNOWN) throw UNKNOWN_NEEDED;
    return name === 'pop' ? result : need(result);
  };
}

function unboundMethod(of: Value, name: string): Builtin | undefined {
  if (typeof of === 'string') return find(TEXT_METHODS, name);
  if (of instanceof Dict) return find(DICT_METHODS, name) ?? insisting(find(DICT_CHANGES, name), name);
  if (!Array.isArray(of)) return undefined;
  return find(LIST_METHODS, name) ?? (isTuple(of) ? undefined : insisting(find(LIST_CHANGES, name), name));
}

export function methodOf(of: Value, name: string): Callable | undefined {
  const method = unboundMethod(of, name);
  return method && new Callable((positional, named) => method([of, ...positional], named));
}

function storedItem(of: Value, key: Value): Value | undefined {
  if (of instanceof Dict) return key instanceof Dict || (Array.isArray(key) && !isTuple(key)) ? undefined : of.get(key);
  if (of instanceof Instance) return typeof key === 'string' ? of.attributes.get(key) : undefined;
  if (Array.isArray(of) && typeof key === 'string') return fieldOf(of, key);
  if (!isInteger(key) && typeof key !== 'boolean') return undefined;
  if (typeof of === 'string') return [...of].at(Number(key));
  return Array.isArray(of) ? of.at(Number(key)) : undefined;
}

/** `of[key]` and `of.key`. `label` says how the template wrote `of`, for the message if there is no such item. */
export function itemOf(of: Value, key: Value, label?: () => string | undefined): Value {
  if (isPending(of)) return of;
  if (isPending(key)) return key;
  const item = storedItem(of, key);
  if (item !== undefined) return item;
  const method = typeof key === 'string' ? methodOf(of, key) : undefined;
  if (method) return method;
  const owner = label?.() ?? `the ${typeName(of)}`;
  if (of instanceof Dict) {
    return new Undefined(`${owner} has no key ${repr(key)}`, () => didYouMean(str(key), of.keys().map(str)));
  }
  if (Array.isArray(of) && isInteger(key))
    return new Undefined(`${owner} has no item ${key}: its length is ${of.length}`);
  return new Undefined(`${owner} has no attribute ${repr(key)}`, () => `Its type is ${typeName(of)}.`);
}

/** Follows a filter's `attribute='a.b.0'`. */
export function itemAtPath(of: Value, path: Value): Value {
  if (path === null) return of;
  const keys =
    typeof path === 'string' ? path.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key)) : [path];
  return keys.reduce<Value>((value, key) => itemOf(value, key), of);
}

export function sliceOf(of: Value, start: Value, stop: Value, stride: Value): Value {
  if (isPending(of)) return of;
  const items = typeof of === 'string' ? [...of] : asArray(of);
  const step = stride === null ? 1 : asInteger(stride) || fail('the step of a slice cannot be zero');
  const [lowest, highest] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const bound = (given: Value, absent: number): number => {
    if (given === null) return absent;
    const index = asInteger(given);
    return Math.min(highest, Math.max(lowest, index < 0 ? index + items.length : index));
  };
  const end = bound(stop, step > 0 ? highest : lowest);
  const picked: Value[] = [];
  for (let at = bound(start, step > 0 ? lowest : highest); step > 0 ? at < end : at > end; at += step) {
    picked.push(items[at] ?? null);
  }
  return typeof of === 'string' ? picked.join('') : like(of, picked);
}
