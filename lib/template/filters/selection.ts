import { UNKNOWN } from '../../common/values.ts';
import { itemAtPath } from '../python/access.ts';
import { type Builtin, type Builtins, builtin, namedOf } from '../python/builtin.ts';
import { asDict, asString, itemsOf, truthy } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { need, Undefined, type Value } from '../python/values.ts';

type Finder = (name: string) => Builtin;

/** As in Jinja, anything false counts as an empty list here. */
const itemsOrNone = (value: Value): Value[] => (truthy(value) ? itemsOf(value) : []);

export function attributeOr(item: Value, path: Value, fallback: Value): Value {
  const value = itemAtPath(item, path);
  return value instanceof Undefined && fallback !== null ? fallback : value;
}

/** The filters that apply another filter or a test, and those that choose between values. */
export function selectionFilters(filterNamed: Finder, testNamed: Finder): Builtins {
  const choosing = (keep: boolean, byAttribute: boolean): Builtin =>
    builtin('_items **named *~args', (items, named, ...args) => {
      const path = byAttribute ? (args.shift() ?? fail('the name of an attribute is missing')) : null;
      const [name, ...rest] = args;
      const test: Builtin = name === undefined ? ([value = null]) => value : testNamed(asString(name));
      const options = namedOf(asDict(named));
      return itemsOrNone(items).filter(
        (item) => truthy(test([itemAtPath(item, need(path)), ...rest], options)) === keep,
      );
    });
  const withDefault = builtin('~value ~default_value? boolean?', (value, fallback = '', ifFalse = false) => {
    if (value === UNKNOWN) return value;
    return value instanceof Undefined || (truthy(ifFalse) && !truthy(value)) ? fallback : value;
  });

  return {
    select: choosing(true, false),
    reject: choosing(false, false),
    selectattr: choosing(true, true),
    rejectattr: choosing(false, true),
    map: builtin('_items **~named *~args', (items, named, ...args) => {
      const options = asDict(named);
      const [name, ...rest] = args;
      if (name !== undefined) {
        const filter = filterNamed(asString(name));
        return itemsOrNone(items).map((item) => filter([item, ...rest], namedOf(options)));
      }
      const path = options.get('attribute') ?? fail("a filter's name or attribute= is missing");
      const stray = options.keys().find((key) => key !== 'attribute' && key !== 'default');
      if (stray !== undefined) fail(`there is no argument named ${asString(stray)}`);
      return itemsOrNone(items).map((item) => attributeOr(item, need(path), options.at('default')));
    }),
    default: withDefault,
    d: withDefault,
    ternary: builtin('value ~true_val ~false_val ~none_val?', (value, yes, no, none = null) => {
      if (value === null && none !== null) return none;
      return truthy(value) ? yes : no;
    }),
    mandatory: builtin('~value msg?', (value, message = null) =>
      value instanceof Undefined ? fail(message === null ? value.message : asString(message), value.hint()) : value,
    ),
  };
}
