import { lstatSync, type Stats, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { parseBoolean, UNKNOWN } from '../../common/values.ts';
import { calculate } from '../python/arithmetic.ts';
import { type Builtin, type Builtins, builtin } from '../python/builtin.ts';
import { asDict, asString, itemsOf, truthy, wrongType } from '../python/coerce.ts';
import { anyOf, COMPARISONS, contains, equals } from '../python/compare.ts';
import { fail } from '../python/errors.ts';
import { compileRegex } from '../python/regex.ts';
import { isLower, isUpper } from '../python/string-methods.ts';
import { str } from '../python/text.ts';
import { Callable, Dict, isFloat, isInteger, isNumeric, typeName, Undefined, type Value } from '../python/values.ts';
import { regexFlags } from './regex.ts';
import { compareVersions } from './versions.ts';

const is = (passes: (value: Value) => boolean): Builtin => builtin('value', passes);
const binary = (passes: (a: Value, b: Value) => boolean): Builtin => builtin('value other', passes);
const aliases = (names: string, test: Builtin): Builtins =>
  Object.fromEntries(names.split(' ').map((name) => [name, test]));
const definedness = (wanted: boolean): Builtin =>
  builtin('~value', (value) => (value === UNKNOWN ? value : value instanceof Undefined !== wanted));

const isCollection = (value: Value): boolean =>
  typeof value === 'string' || Array.isArray(value) || value instanceof Dict;
const isSubset = (a: Value, b: Value): boolean => !anyOf(itemsOf(a), (item) => !contains(itemsOf(b), item));

function matches(
  value: Value,
  pattern: Value = '',
  ignoreCase: Value = false,
  multiline: Value = false,
  anchor: Value = 'search',
): boolean {
  if (anchor !== 'search' && anchor !== 'match' && anchor !== 'fullmatch')
    return fail('match_type must be search, match or fullmatch');
  return compileRegex(asString(pattern), regexFlags(ignoreCase, multiline), anchor).test(str(value));
}

function resultOf(value: Value): Dict {
  return value instanceof Dict ? value : wrongType('the result of a task', value);
}

const resultSays = (key: string, wanted = true): Builtin => is((value) => truthy(resultOf(value).at(key)) === wanted);

function changed(value: Value): boolean {
  const result = resultOf(value);
  if (result.has('changed')) return truthy(result.at('changed'));
  return anyOf(itemsOf(result.at('results', [])), (item) => truthy(asDict(item).at('changed')));
}

function truthiness(wanted: boolean): Builtin {
  return builtin(
    'value convert_bool?',
    (value, convert = false) => ((truthy(convert) ? parseBoolean(value) : undefined) ?? truthy(value)) === wanted,
  );
}

function statsOf(path: Value, read = statSync): Stats | undefined {
  const text = asString(path);
  try {
    return read(text);
  } catch {
    // As in Python, what cannot be looked at is not there.
    return undefined;
  }
}

function isSameFile(a: Value, b: Value): boolean {
  const [one, other] = [statsOf(a), statsOf(b)];
  return one && other ? one.ino === other.ino && one.dev === other.dev : fail('one of the files does not exist');
}

const schemeOf = (value: Value): string | undefined =>
  /^([a-z][a-z\d+.-]*):/i.exec(asString(value))?.[1]?.toLowerCase();

export const TESTS: Builtins = {
  defined: definedness(true),
  undefined: definedness(false),
  none: is((value) => value === null),
  boolean: is((value) => typeof value === 'boolean'),
  true: is((value) => value === true),
  false: is((value) => value === false),
  integer: is(isInteger),
  float: is(isFloat),
  number: is(isNumeric),
  string: is((value) => typeof value === 'string'),
  mapping: is((value) => value instanceof Dict),
  callable: is((value) => value instanceof Callable),
  ...aliases('sequence iterable', is(isCollection)),
  ...aliases('nan isnan', is(Number.isNaN)),
  truthy: truthiness(true),
  falsy: truthiness(false),
  lower: is((value) => isLower(str(value))),
  upper: is((value) => isUpper(str(value))),
  odd: is((value) => equals(calculate('%', value, 2), 1)),
  even: is((value) => equals(calculate('%', value, 2), 0)),
  divisibleby: binary((a, b) => equals(calculate('%', a, b), 0)),
  sameas: binary((a, b) => a === b || (typeName(a) === 'float' && typeName(b) === 'float' && equals(a, b))),
  ...aliases('== eq equalto', binary(COMPARISONS['=='])),
  ...aliases('!= ne', binary(COMPARISONS['!='])),
  ...aliases('< lt lessthan', binary(COMPARISONS['<'])),
  ...aliases('<= le', binary(COMPARISONS['<='])),
  ...aliases('> gt greaterthan', binary(COMPARISONS['>'])),
  ...aliases('>= ge', binary(COMPARISONS['>='])),
  in: binary(COMPARISONS.in),
  contains: binary(contains),
  ...aliases('subset issubset', binary(isSubset)),
  ...aliases(
    'superset issuperset',
    binary((a, b) => isSubset(b, a)),
  ),
  any: is((value) => anyOf(itemsOf(value), truthy)),
  all: is((value) => !anyOf(itemsOf(value), (item) => !truthy(item))),
  match: builtin('value pattern? ignorecase? multiline?', (value, pattern, ignoreCase, multiline) =>
    matches(value, pattern, ignoreCase, multiline, 'match'),
  ),
  search: builtin('value pattern? ignorecase? multiline?', matches),
  regex: builtin('value pattern? ignorecase? multiline? match_type?', matches),
  ...aliases('version version_compare', builtin('value version operator? strict? version_type?', compareVersions)),
  ...aliases('failed failure', resultSays('failed')),
  ...aliases('succeeded success successful', resultSays('failed', false)),
  ...aliases('changed change', is(changed)),
  ...aliases('skipped skip', resultSays('skipped')),
  started: resultSays('started'),
  finished: resultSays('finished'),
  unreachable: resultSays('unreachable'),
  reachable: resultSays('unreachable', false),
  exists: is((path) => statsOf(path) !== undefined),
  link_exists: is((path) => statsOf(path, lstatSync) !== undefined),
  ...aliases(
    'file is_file',
    is((path) => statsOf(path)?.isFile() ?? false),
  ),
  ...aliases(
    'directory is_dir',
    is((path) => statsOf(path)?.isDirectory() ?? false),
  ),
  ...aliases(
    'link is_link',
    is((path) => statsOf(path, lstatSync)?.isSymbolicLink() ?? false),
  ),
  ...aliases(
    'abs is_abs',
    is((path) => isAbsolute(asString(path))),
  ),
  ...aliases('same_file is_same_file', binary(isSameFile)),
  uri: builtin(
    'value schemes?',
    (value, schemes = null) => schemes === null || contains(schemes, schemeOf(value) ?? ''),
  ),
  url: builtin('value schemes?', (value, schemes = null) => {
    const scheme = schemeOf(value) ?? '';
    return (
      (scheme === 'file' || /^[^/]*\/\/[^/]/.test(asString(value))) && (schemes === null || contains(schemes, scheme))
    );
  }),
  urn: is((value) => schemeOf(value) === 'urn'),
};
