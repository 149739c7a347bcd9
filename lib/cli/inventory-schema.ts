import { familyPrefix, type Option, type Options, type OptionType } from '../common/argument-spec/options.ts';
import type { Declaration } from '../playbook/declarations.ts';
import type { JsonSchema } from './task-schema.ts';

const DRAFT = 'http://json-schema.org/draft-07/schema#';
const ref = (name: string): JsonSchema => ({ $ref: `#/definitions/${name}` });
const text = (pattern: string): JsonSchema => ({ type: 'string', pattern });
const orEmpty = (schema: JsonSchema): JsonSchema => ({ anyOf: [schema, { type: 'null' }] });

const SCALARS: JsonSchema[] = [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }];

/** How a value of each type is written. Editors read `yes` as text. A type that is not here may be anything. */
const FORMS: Partial<Record<OptionType, JsonSchema[]>> = {
  str: SCALARS,
  path: SCALARS,
  int: [{ type: 'integer' }, text('^-?\\d+$')],
  float: [{ type: 'number' }, text('^-?\\d+(\\.\\d+)?$')],
  bool: [
    { type: 'boolean' },
    text('^([Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|[Ff]alse|[01])$'),
    { enum: [0, 1] },
  ],
};

const isScalar = (value: unknown): value is string | number | boolean => typeof value !== 'object';

function formsOf({ type, elements, choices, options }: Option): JsonSchema[] | undefined {
  if (type === 'list') {
    return [{ type: 'array', items: valueSchema({ type: elements ?? 'raw', choices, options }) }, { type: 'string' }];
  }
  if (Array.isArray(choices) && choices.every(isScalar)) return [{ enum: choices }];
  if (type !== 'dict') return FORMS[type ?? 'str'];
  return [options ? { ...mappingSchema(options), additionalProperties: false } : { type: 'object' }];
}

function valueSchema(option: Option): JsonSchema {
  const forms = formsOf(option);
  const { description, default: fallback } = option;
  return { description, default: fallback, anyOf: forms && [...forms, ref('template'), { type: 'null' }] };
}

/** Nothing is required, since an editor sees only one of the files that may set a variable. */
function mappingSchema(options: Options): JsonSchema {
  const properties: Record<string, JsonSchema> = {};
  const families: Record<string, JsonSchema> = {};
  for (const [name, option] of Object.entries(options)) {
    const prefix = familyPrefix(name);
    if (prefix !== undefined) families[`^${prefix}`] = valueSchema(option);
    else for (const each of [name, ...(option.aliases ?? [])]) properties[each] = valueSchema(option);
  }
  return { type: 'object', properties, ...(Object.keys(families).length > 0 && { patternProperties: families }) };
}

function variableDefinitions(declarations: readonly Declaration[]): Record<string, JsonSchema> {
  const options = Object.fromEntries(declarations.flatMap((each) => Object.entries(each.options)));
  return { template: text('\\{[{%]|^\\$ANSIBLE_VAULT;'), variables: orEmpty(mappingSchema(options)) };
}

/** For the files of group_vars and host_vars. */
export function varsSchema(declarations: readonly Declaration[]): JsonSchema {
  return {
    $schema: DRAFT,
    title: 'ichor variables',
    allOf: [ref('variables')],
    definitions: variableDefinitions(declarations),
  };
}

/** For a YAML inventory. */
export function inventorySchema(declarations: readonly Declaration[]): JsonSchema {
  const named = (each: string): JsonSchema => ({
    anyOf: [{ type: 'object', additionalProperties: ref(each) }, { type: 'string' }, { type: 'null' }],
  });
  const group: JsonSchema = {
    type: 'object',
    properties: { hosts: named('variables'), vars: ref('variables'), children: named('group') },
    additionalProperties: false,
  };
  return {
    $schema: DRAFT,
    title: 'ichor inventory',
    ...orEmpty({ type: 'object', additionalProperties: ref('group') }),
    definitions: { group: orEmpty(group), ...variableDefinitions(declarations) },
  };
}
