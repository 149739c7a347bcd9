import { IchorError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { TASK_KEYWORDS } from '../../playbook/action.ts';
import type { Declaration } from '../../playbook/declarations.ts';
import type { TaskCatalog } from '../../project/catalog.ts';
import { declaredBy, declaringNames } from '../../project/declared.ts';
import { openCatalog } from '../../project/project.ts';
import type { Definition } from '../../sdk/task.ts';
import { inventorySchema, varsSchema } from '../inventory-schema.ts';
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
  ...['gather_facts', 'vars_prompt', 'force_handlers'],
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

async function playbookSchema(catalog: TaskCatalog): Promise<JsonSchema> {
  const groups = await catalog.grouped();
  const tasks = [...groups.values()].flat();
  const builtins = (groups.get('Built in') ?? []).map(({ name }) => [`ansible.builtin.${name}`, ref(`task-${name}`)]);
  return {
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
}

function declarationsFor(name: string, catalog: TaskCatalog): Declaration[] {
  const declarations = declaredBy(name, catalog);
  if (declarations) return declarations;
  const hint = didYouMean(name, declaringNames()) ?? '"ichor doc --variables" lists the shipped playbooks.';
  throw new IchorError(`there is no playbook or role "${name}"`, { hint });
}

export async function schemaCommand(kind: 'playbook' | 'inventory' | 'vars', name = 'site'): Promise<void> {
  const catalog = await openCatalog();
  const schema =
    kind === 'playbook'
      ? await playbookSchema(catalog)
      : (kind === 'inventory' ? inventorySchema : varsSchema)(declarationsFor(name, catalog));
  process.stdout.write(`${JSON.stringify(schema, null, 2)}\n`);
}
