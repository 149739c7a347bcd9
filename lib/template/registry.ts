import type { Problem } from '../common/errors.ts';
import { ADDRESS_FILTERS, ADDRESS_TESTS } from './filters/addresses.ts';
import { ENCODING_FILTERS } from './filters/encodings.ts';
import { QUERY_FILTERS } from './filters/json-query.ts';
import { LIST_FILTERS } from './filters/lists.ts';
import { MAPPING_FILTERS } from './filters/mappings.ts';
import { NUMBER_FILTERS } from './filters/numbers.ts';
import { PASSWORD_FILTERS } from './filters/password-hash.ts';
import { pathFilters } from './filters/paths.ts';
import { REGEX_FILTERS } from './filters/regex.ts';
import { selectionFilters } from './filters/selection.ts';
import { SERIAL_FILTERS } from './filters/serial.ts';
import { TEXT_FILTERS } from './filters/strings.ts';
import { TESTS } from './filters/tests.ts';
import { missingPlugin, shortName } from './plugin-names.ts';
import { type Builtin, type Builtins, find } from './python/builtin.ts';
import { fail, TemplateError } from './python/errors.ts';
import type { LookupEnvironment } from './types.ts';

const FILTERS: Builtins = {
  ...TEXT_FILTERS,
  ...NUMBER_FILTERS,
  ...LIST_FILTERS,
  ...MAPPING_FILTERS,
  ...REGEX_FILTERS,
  ...SERIAL_FILTERS,
  ...ENCODING_FILTERS,
  ...ADDRESS_FILTERS,
  ...QUERY_FILTERS,
  ...PASSWORD_FILTERS,
};
const ALL_TESTS: Builtins = { ...TESTS, ...ADDRESS_TESTS };

const REFUSED_FILTERS = {
  vault: 'Encrypt with ansible-vault.',
  unvault: 'Use a !vault value or a Vault file.',
};

/** The filters that depend on the run, directly or through the filter that they are told to apply. */
function boundFilters(env: LookupEnvironment['env']): Builtins {
  const known = bound.get(env) ?? {
    ...pathFilters(env),
    ...selectionFilters((name) => filterNamed(name, env), testNamed),
  };
  bound.set(env, known);
  return known;
}
const bound = new WeakMap<LookupEnvironment['env'], Builtins>();

export const filterNames = (): string[] => [...Object.keys(FILTERS), ...Object.keys(boundFilters(NO_ENV))];
export const testNames = (): string[] => Object.keys(ALL_TESTS);
const NO_ENV = {};

export const filterProblem = (name: string): Problem | undefined =>
  missingPlugin('filter', name, filterNames(), REFUSED_FILTERS);
export const testProblem = (name: string): Problem | undefined => missingPlugin('test', name, testNames(), {});

/** Makes a builtin's errors say whose they are. */
function labelled(name: string, known: Builtin | undefined, problemOf: (name: string) => Problem | undefined): Builtin {
  if (!known) return fail(problemOf(name)?.message ?? name, problemOf(name)?.hint);
  return (positional, named) => {
    try {
      return known(positional, named);
    } catch (error) {
      if (error instanceof TemplateError) error.message = `${name}: ${error.message}`;
      throw error;
    }
  };
}

export function filterNamed(name: string, env: LookupEnvironment['env']): Builtin {
  return labelled(name, find(FILTERS, shortName(name)) ?? find(boundFilters(env), shortName(name)), filterProblem);
}

export const looksAtFiles = (test: string): boolean => /(exists|file|dir|directory|link)$/.test(test);

export function testNamed(name: string): Builtin {
  return labelled(name, find(ALL_TESTS, shortName(name)), testProblem);
}
