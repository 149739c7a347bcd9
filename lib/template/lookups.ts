import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { IchorError, type Problem } from '../common/errors.ts';
import { globToPattern } from '../common/python-regex.ts';
import { didYouMean } from '../common/suggest.ts';
import { candidates, locate, requiredFile } from './files.ts';
import { type Runtime, undefinedVariable } from './frame.ts';
import { iniLookup } from './ini-lookup.ts';
import { LIST_LOOKUPS } from './list-lookups.ts';
import type { Lookup } from './lookup.ts';
import { mergeLookup } from './merge-lookup.ts';
import { passwordLookup, randomStringLookup } from './password-lookup.ts';
import { missingPlugin, shortName } from './plugin-names.ts';
import { type Builtin, builtin } from './python/builtin.ts';
import { asDict, asString, truthy } from './python/coerce.ts';
import { fail, TemplateError } from './python/errors.ts';
import { compileRegex } from './python/regex.ts';
import { splitLines, str } from './python/text.ts';
import { Dict, need, Undefined, UndefinedError, type Value } from './python/values.ts';
import { DEFAULT_SYNTAX, type Syntax } from './syntax/lexer.ts';

function syntaxFrom(options: Dict): Syntax | undefined {
  const given = Object.entries(DEFAULT_SYNTAX).flatMap(([name, usual]) => {
    if (!options.has(name)) return [];
    return [[name, typeof usual === 'boolean' ? truthy(options.at(name)) : asString(options.at(name)) || usual]];
  });
  return given.length > 0 ? { ...DEFAULT_SYNTAX, ...Object.fromEntries(given) } : undefined;
}

function renderTemplate(term: Value, options: Dict, runtime: Runtime): Value {
  const path = requiredFile(term, 'templates', runtime);
  const managed = runtime.variable('ansible_managed') ?? 'Ansible managed';
  const usual = Dict.of({ template_path: path, template_fullpath: path, ansible_managed: managed });
  const extra = usual.update(asDict(options.at('template_vars', new Dict())));
  return runtime.renderFile(runtime.environment.readText(path, 'template'), path, extra, syntaxFrom(options)) ?? '';
}

function globFiles(pattern: string, folders: string[]): string[] {
  const glob = basename(pattern);
  const source = globToPattern(glob);
  const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  const matching = (folder: string): string[] =>
    readdirSync(folder)
      .filter(
        (name) => (glob.startsWith('.') || !name.startsWith('.')) && compileRegex(source, 's', 'fullmatch').test(name),
      )
      .sort()
      .map((name) => join(folder, name))
      .filter(isFile);
  return (
    folders
      .filter((folder) => existsSync(folder) && !isFile(folder))
      .map(matching)
      .find((files) => files.length > 0) ?? []
  );
}

function firstFound(terms: Value[], options: Dict, { environment }: Runtime): Value[] {
  // A name that needs an undefined variable is passed over.
  const names = (value: Value): string[] =>
    Array.isArray(value) ? value.flatMap(names) : typeof need(value) === 'string' ? asString(value).split(/[,;]/) : [];
  const usable = (value: Value): Value[] => [value].flat().filter((item) => !(item instanceof Undefined));
  let skip = truthy(options.at('skip'));
  const sought = usable(terms.length > 0 ? terms.flat() : options).flatMap((term) => {
    const settings = term instanceof Dict ? term : options;
    skip ||= truthy(settings.at('skip'));
    const files = names(usable(term instanceof Dict ? term.at('files') : term));
    const folders = names(usable(settings.at('paths')));
    return folders.length > 0 ? folders.flatMap((folder) => files.map((file) => join(folder, file))) : files;
  });
  for (const name of sought) {
    const path = ['files', 'templates', 'vars', 'tasks']
      .map((folder) => locate(name, folder, environment))
      .find(Boolean);
    if (path !== undefined) return [path];
  }
  return skip ? [] : fail(`none of these exists: ${sought.join(', ')}`, 'Add skip=true to allow that.');
}

const fileLookup = (trims: boolean): Lookup => ({
  options: ['lstrip', 'rstrip'],
  run: (terms, options, runtime) =>
    terms.map((term) => {
      const text = runtime.environment.readText(requiredFile(term, 'files', runtime));
      const started = truthy(options.at('lstrip')) ? text.trimStart() : text;
      return truthy(options.at('rstrip', trims)) ? started.trimEnd() : started;
    }),
});

const LOOKUPS: Record<string, Lookup> = {
  env: {
    options: ['default'],
    run: (terms, options, { environment: { env } }) =>
      terms
        .map(asString)
        .map((name) => (Object.hasOwn(env, name) ? env[name] : undefined) ?? options.at('default', '')),
  },
  file: fileLookup(true),
  unvault: fileLookup(false),
  template: {
    options: ['template_vars', 'convert_data', 'jinja2_native', ...Object.keys(DEFAULT_SYNTAX)],
    run: (terms, options, runtime) => terms.map((term) => renderTemplate(term, options, runtime)),
  },
  pipe: {
    runsShell: true,
    run: (terms, _, { environment }) => terms.map(str).map((line) => environment.runShell(line).trimEnd()),
  },
  lines: {
    runsShell: true,
    run: (terms, _, { environment }) => terms.map(str).flatMap((line) => splitLines(environment.runShell(line))),
  },
  vars: {
    options: ['default'],
    run: (terms, options, runtime) =>
      terms.map(asString).map((name) => {
        const value = runtime.variable(name);
        return value === undefined ? options.at('default', undefinedVariable(name, runtime)) : value;
      }),
  },
  varnames: {
    run: (terms, _, runtime) =>
      terms
        .map((term) => compileRegex(asString(term)))
        .flatMap((pattern) => runtime.variableNames().filter((name) => name.search(pattern) >= 0)),
  },
  fileglob: {
    run: (terms, _, { environment }) =>
      terms.map(asString).flatMap((pattern) => globFiles(pattern, candidates(dirname(pattern), 'files', environment))),
  },
  first_found: { options: ['files', 'paths', 'skip'], run: firstFound },
  inventory_hostnames: {
    run: (terms, _, { environment }) => [...environment.matchHosts(terms.flat().map(asString).join(','))],
  },
  ini: iniLookup,
  password: passwordLookup,
  random_string: randomStringLookup,
  merge_variables: mergeLookup,
  ...LIST_LOOKUPS,
};

const REFUSED = {
  url: 'Use the uri task.',
  csvfile: 'Read the file with the file lookup and split.',
  config: 'Set a variable instead.',
};

export const lookupNames = (): string[] => Object.keys(LOOKUPS);
export const lookupProblem = (name: string): Problem | undefined =>
  missingPlugin('lookup', name, lookupNames(), REFUSED);

function results(name: string, terms: Value[], options: Dict, runtime: Runtime): Value[] {
  const problem = lookupProblem(name);
  const lookup = LOOKUPS[shortName(name)];
  if (problem || !lookup) return fail(problem?.message ?? name, problem?.hint);
  const allowed = ['wantlist', 'errors', 'allow_unsafe', ...(lookup.options ?? [])];
  const stray = options
    .keys()
    .map(str)
    .find((key) => !allowed.includes(key));
  if (stray !== undefined) fail(`the ${name} lookup has no option ${stray}`, didYouMean(stray, allowed));
  try {
    return lookup.run(terms, options, runtime);
  } catch (error) {
    const isOwn = error instanceof TemplateError || (lookup.runsShell && error instanceof IchorError);
    if (!isOwn || error instanceof UndefinedError) throw error;
    if (options.at('errors') === 'ignore' || options.at('errors') === 'warn') throw new Ignored();
    if (error instanceof TemplateError) error.message = `lookup('${name}'): ${error.message}`;
    throw error;
  }
}

class Ignored extends Error {}

/** `query` always gives a list. `lookup` gives a lone result as it is, and joins several strings with commas. */
export function lookupFunction(runtime: Runtime, alwaysList: boolean): Builtin {
  return builtin('_name **~options *~terms', (name, named, ...terms) => {
    const options = asDict(named);
    const wantsList = alwaysList || truthy(options.at('wantlist'));
    try {
      const found = results(asString(name), terms, options, runtime);
      if (wantsList || found.length === 0) return found;
      if (found.length === 1) return found[0] ?? null;
      return found.every((item) => typeof need(item) === 'string') ? found.join(',') : found;
    } catch (error) {
      if (error instanceof Ignored) return wantsList ? [] : null;
      throw error;
    }
  });
}
