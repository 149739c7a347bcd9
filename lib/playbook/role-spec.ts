import { extname, join } from 'node:path';
import * as z from 'zod';
import { type Options, optionsSchema, prose } from '../common/argument-spec/options.ts';
import { isMapping, type Vars } from '../common/values.ts';
import { Entry } from './entry.ts';
import { type Loading, readDocument } from './loading.ts';
import { positionAlong } from './positions.ts';
import type { Role, RoleSpec, TaskStep } from './types.ts';
import { varsCandidates } from './vars-folder.ts';

const entryPointSchema = z.object({
  short_description: prose.optional(),
  description: prose.optional(),
  options: optionsSchema.nullish(),
});

/** A role's `argument_specs`, from the file of that name or else from its meta file. The two are never merged. */
export function readSpecs(path: string, meta: Entry, loading: Loading): Entry | undefined {
  const file = varsCandidates(join(path, 'meta'), 'argument_specs').find((each) => extname(each) !== '');
  if (file === undefined) return meta.mapping('argument_specs');
  const value = readDocument(loading, file, meta.position);
  const holder = new Entry(isMapping(value) ? value : {}, { file, line: 1 }, loading.problems);
  holder.allowOnly(['argument_specs'], 'in argument specs', 'Entry points such as main go under argument_specs.');
  return holder.mapping('argument_specs');
}

/** What a role declares for one entry point, which is `main` or what `tasks_from` names. */
export function readRoleSpec(path: string, entryPoint: string, meta: Entry, loading: Loading): RoleSpec | undefined {
  const written = readSpecs(path, meta, loading)?.mapping(entryPoint);
  if (!written || written.keys.length === 0) return undefined;
  const { values, position } = written;
  const { data, error } = entryPointSchema.safeParse(values);
  for (const issue of error?.issues ?? []) {
    const message = `argument_specs: ${issue.path.join('.')}: ${issue.message}`;
    loading.problems.push({ message, position: positionAlong(values, issue.path) ?? position });
  }
  if (!data) return undefined;
  return {
    entryPoint,
    position,
    summary: data.short_description,
    description: data.description,
    options: data.options ?? {},
  };
}

/** A task's parameters are rendered, and a description may well show a template. */
function withoutDescriptions(options: Options): Vars {
  return Object.fromEntries(
    Object.entries(options).map(([name, { description: _, options: inner, ...option }]) => [
      name,
      inner ? { ...option, options: withoutDescriptions(inner) } : option,
    ]),
  );
}

/** The task that Ansible puts first in a role that has a spec. */
export function validationTask({ name, path, params }: Role, spec: RoleSpec): TaskStep {
  const { entryPoint, summary, position } = spec;
  return {
    kind: 'task',
    name: `Validating arguments against arg spec '${entryPoint}'${summary ? ` - ${summary}` : ''}`,
    position,
    keywords: { tags: ['always'] },
    module: 'validate_argument_spec',
    args: {
      argument_spec: withoutDescriptions(spec.options),
      provided_arguments: params,
      validate_args_context: { type: 'role', name, argument_spec_name: entryPoint, path },
    },
    positionOf: () => position,
  };
}
