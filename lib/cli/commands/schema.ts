import { TASK_KEYWORDS } from '../../playbook/action.ts';
import { openCatalog } from '../../project/project.ts';
import type { Definition } from '../../sdk/task.ts';
import { type JsonSchema, mapSchema, paramsSchema } from '../task-schema.ts';

const ref = (name: string): JsonSchema => ({ $ref: `#/definitions/${name}` });
const anything = (keys: readonly string[]): Record<string, JsonSchema> =>
  Object.fromEntries(keys.map((key) => [key, {}]));
const taskLists = (keys: readonly string[]): Record<string, JsonSchema> =>
  Object.fromEntries(keys.map((key) => [key, ref('tasks')]));

const DIRECTIVES = [
  'import_tasks',
  'include_tasks',
  'import_role',
  'include_role',
  'meta',
  'action',
  'local_action',
  'listen',
];
const PLAY_KEYWORDS = [
  ...['name', 'hosts', 'import_playbook', 'vars', 'vars_files', 'roles', 'tags', 'serial', 'strategy', 'order'],
  ...['connection', 'become', 'environment', 'module_defaults', 'any_errors_fatal', 'max_fail_percentage'],
];

/** Any value may be a template, and editors read `yes` as text where playbooks read a boolean. */
function admitTemplates(node: JsonSchema): JsonSchema {
  if (node.type === undefined && !node.anyOf && !node.oneOf) return node;
  const { description, ...rest } = node;
  return { description, anyOf: [rest, ref('template'), ...(node.type === 'boolean' ? [ref('yesOrNo')] : [])] };
}

function taskSchema(definition: Definition): JsonSchema {
  // A required parameter may come from module_defaults or args, which an editor cannot see.
  const { required: _, ...params } = paramsSchema(definition);
  const aliases = Object.entries(definition.aliases ?? {}).map(([alias, name]) => [
    alias,
    params.properties?.[name] ?? {},
  ]);
  const properties = { ...params.properties, ...Object.fromEntries(aliases) };
  const { anyOf = [] } = mapSchema({ ...params, type: 'object', properties }, admitTemplates);
  return { description: definition.summary, anyOf: [...anyOf, { type: 'string' }, { type: 'null' }] };
}

export async function schemaCommand(): Promise<void> {
  const groups = await (await openCatalog()).grouped();
  const tasks = [...groups.values()].flat();
  const builtins = (groups.get('Built in') ?? []).map(({ name }) => [`ansible.builtin.${name}`, ref(`task-${name}`)]);
  const schema: JsonSchema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'ichor playbook',
    type: 'array',
    items: {
      type: 'object',
      properties: { ...anything(PLAY_KEYWORDS), ...taskLists(['pre_tasks', 'tasks', 'post_tasks', 'handlers']) },
    },
    definitions: {
      template: { type: 'string', pattern: '\\{[{%]' },
      yesOrNo: { enum: ['yes', 'no', 'on', 'off'] },
      tasks: { anyOf: [{ type: 'array', items: ref('task') }, { type: 'null' }] },
      task: {
        type: 'object',
        properties: {
          ...anything([...TASK_KEYWORDS, ...DIRECTIVES, ...DIRECTIVES.map((name) => `ansible.builtin.${name}`)]),
          ...taskLists(['block', 'rescue', 'always']),
          ...Object.fromEntries([...tasks.map(({ name }) => [name, ref(`task-${name}`)]), ...builtins]),
        },
        patternProperties: { '^with_': {} },
        additionalProperties: false,
      },
      ...Object.fromEntries(tasks.map((definition) => [`task-${definition.name}`, taskSchema(definition)])),
    },
  };
  process.stdout.write(`${JSON.stringify(schema, null, 2)}\n`);
}
