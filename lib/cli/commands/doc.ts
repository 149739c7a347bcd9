import { IchorError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { declaredBy, declaredByShipped, declaringNames } from '../../project/declared.ts';
import { openCatalog } from '../../project/project.ts';
import { indent } from '../../report/style.ts';
import type { Definition } from '../../sdk/task.ts';
import { plainRow, type Row, rowTable, table, wrapped } from '../doc-layout.ts';
import { isSchema, type JsonSchema, paramsSchema } from '../task-schema.ts';
import { markdownVariables, plainVariables, variableOverview, variableReference } from '../variable-pages.ts';

const TYPE_WORDS: Record<string, string> = { string: 'text', object: 'mapping', array: 'list' };
const branchesOf = (schema: JsonSchema): JsonSchema[] =>
  (schema.anyOf ?? schema.oneOf)?.flatMap(branchesOf) ?? [schema];

function typeOf(schema: JsonSchema): string {
  const words = branchesOf(schema).flatMap((branch) => {
    if (branch.enum) return branch.enum.map(String);
    if (branch.const !== undefined) return [String(branch.const)];
    return [branch.type ?? 'any'].flat().map((type) => TYPE_WORDS[type] ?? type);
  });
  return [...new Set(words)].join(' | ');
}

/** A row for each parameter, followed by those of the mappings in it. */
function rowsOf(schema: JsonSchema, prefix: string, defaultsFrom: Record<string, string> = {}): Row[] {
  const rows = branchesOf(schema).flatMap((branch): Row[] => [
    ...Object.entries(branch.properties ?? {}).flatMap(([key, child]): Row[] => {
      const inner = isSchema(child) ? child : {};
      const name = prefix ? `${prefix}.${key}` : key;
      const fallback = defaultsFrom[key] ? `{{ ${defaultsFrom[key]} }}` : inner.default;
      const given = typeof fallback === 'string' ? fallback : JSON.stringify(fallback);
      const absent = branch.required?.includes(key) ? 'required' : given ? `default: ${given}` : '';
      const description = inner.description ?? branchesOf(inner).find((part) => part.description)?.description ?? '';
      return [{ name, type: typeOf(inner), absent, description }, ...rowsOf(inner, name)];
    }),
    ...(isSchema(branch.items) ? rowsOf(branch.items, `${prefix}[]`) : []),
    ...(isSchema(branch.additionalProperties) ? rowsOf(branch.additionalProperties, `${prefix}.*`) : []),
  ]);
  return rows.filter((row, index) => rows.findIndex(({ name }) => name === row.name) === index);
}

function parameters(definition: Definition): Row[] {
  return rowsOf(paramsSchema(definition), '', definition.defaultsFrom).map((row) => {
    const aliases = Object.entries(definition.aliases ?? {}).flatMap(([alias, name]) =>
      name === row.name ? `\`${alias}\`` : [],
    );
    return aliases.length > 0
      ? { ...row, description: `${row.description} Also written ${aliases.join(', ')}.`.trim() }
      : row;
  });
}

function plainPage(definition: Definition): string {
  const { name, summary, description, example, returns } = definition;
  const rows = parameters(definition).map(plainRow);
  const results = Object.entries(returns ?? {}).map(([field, meaning]) => wrapped(`${field}: ${meaning}`, 2));
  return [
    wrapped(`${name}: ${summary}`, 0),
    description && wrapped(description.trim(), 0),
    rows.length > 0 && `Parameters\n${rows.join('\n')}`,
    results.length > 0 && `Result\n${results.join('\n')}`,
    example && `Example\n${indent(example.trim(), 2)}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function markdownSection(definition: Definition): string {
  const { name, summary, description, example, returns } = definition;
  return [
    `### ${name}`,
    summary,
    description?.trim(),
    example && `\`\`\`yaml\n${example.trim()}\n\`\`\``,
    rowTable('Parameter', parameters(definition)),
    table(
      ['Result', 'Meaning'],
      Object.entries(returns ?? {}).map(([field, meaning]) => [`\`${field}\``, meaning]),
    ),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function reference(groups: Map<string, Definition[]>): string {
  const link = ({ name }: Definition): string => `[${name}](#${name.replaceAll('.', '')})`;
  return [
    '# Task reference',
    "Generated from the tasks' schemas by `npm run docs`. `ichor doc TASK` shows the same in a terminal.",
    [...groups].map(([group, definitions]) => `- ${group}: ${definitions.map(link).join(', ')}`).join('\n'),
    ...[...groups].flatMap(([group, definitions]) => [`## ${group}`, ...definitions.map(markdownSection)]),
  ].join('\n\n');
}

function overview(groups: Map<string, Definition[]>): string {
  const sections = [...groups].map(([group, definitions]) => {
    const width = Math.max(...definitions.map(({ name }) => name.length));
    const lines = definitions.map(
      ({ name, summary }) => `  ${name.padEnd(width)}  ${wrapped(summary, width + 4).trimStart()}`,
    );
    return [group, ...lines].join('\n');
  });
  return sections.join('\n\n');
}

interface DocFlags {
  markdown?: boolean;
  variables?: boolean;
}

async function pageFor(name: string | undefined, { markdown, variables }: DocFlags): Promise<string> {
  const catalog = await openCatalog();
  if (name === undefined && variables)
    return (markdown ? variableReference : variableOverview)(declaredByShipped(catalog));
  if (name === undefined) return (markdown ? reference : overview)(await catalog.grouped());
  const task = variables ? undefined : catalog.resolve(name);
  if (task !== undefined) return (markdown ? markdownSection : plainPage)(await catalog.load(task));
  const declarations = declaredBy(name, catalog);
  if (declarations) return (markdown ? markdownVariables : plainVariables)(name, declarations);
  throw new IchorError(`there is no task, playbook or role "${name}"`, {
    hint:
      didYouMean(name, [...catalog.names(), ...declaringNames()]) ??
      '"ichor doc" lists the tasks, and "ichor doc --variables" the shipped playbooks.',
  });
}

export async function docCommand(name: string | undefined, flags: DocFlags): Promise<void> {
  process.stdout.write(`${await pageFor(name, flags)}\n`);
}
