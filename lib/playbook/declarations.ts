import { dirname } from 'node:path';
import type { Option } from '../common/argument-spec/options.ts';
import { InputError } from '../common/errors.ts';
import { someLeaf, type Vars } from '../common/values.ts';
import { Computed } from '../template/types.ts';
import { loadPlaybook } from './plays.ts';
import { entryPointsOf, loadRole } from './roles.ts';
import { type PlaybookOptions, startLoading } from './start-loading.ts';
import type { Role, RoleSpec } from './types.ts';

/** A role's spec for one entry point. Each option's `default` is the one in force, unless it is secret. */
export interface Declaration extends RoleSpec {
  role: string;
}

function withDefault(name: string, option: Option, defaults: Vars): Option {
  const value = Object.hasOwn(defaults, name) ? defaults[name] : option.default;
  const isSecret = option.no_log || someLeaf(value, (leaf) => leaf instanceof Computed);
  return { ...option, default: isSecret ? undefined : value };
}

function declarationsOf(roles: readonly Role[]): Declaration[] {
  const all = roles.flatMap(({ name: role, spec, defaults }): Declaration[] => {
    const options = Object.entries(spec?.options ?? {}).map(([name, each]) => [
      name,
      withDefault(name, each, defaults),
    ]);
    return spec ? [{ ...spec, role, options: Object.fromEntries(options) }] : [];
  });
  return [...new Map(all.map((each) => [`${each.role}/${each.entryPoint}`, each])).values()];
}

export function playbookDeclarations(file: string, options: PlaybookOptions): Declaration[] {
  const { plays, problems } = loadPlaybook(file, options);
  if (problems.length > 0) throw new InputError(problems);
  return declarationsOf(plays.flatMap(({ roles }) => roles));
}

/** What the role in this folder declares for each of its entry points, after the roles that it depends on. */
export function roleDeclarations(path: string, options: PlaybookOptions): Declaration[] {
  const loading = startLoading(dirname(dirname(path)), options);
  const position = { file: path, line: 1 };
  const use = { name: path, params: {}, base: { position, keywords: {} }, position, from: {}, exposed: true };
  const entryPoints = entryPointsOf(path, use, loading);
  // What is wrong with its tasks does not matter here, and may hang on a playbook that is not at hand.
  if (loading.problems.length > 0) throw new InputError(loading.problems);
  for (const tasks of new Set(['main', ...entryPoints])) loadRole({ ...use, from: { tasks } }, loading);
  return declarationsOf(loading.found.roles);
}
