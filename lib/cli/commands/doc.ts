import { openCatalog } from '../../project/project.ts';
import { indent } from '../../report/style.ts';
import type { Definition } from '../../sdk/task.ts';
import { isSchema, type JsonSchema, paramsSchema } from '../task-schema.ts';

interface Row {
  name: string;
  type: string;
  /** Whether it is required, or what it defaults to. */
  absent: string;
  description: string;
}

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

function wrapped(text: string, spaces: number): string {
  const width = 79 - spaces;
  return indent(text.replace(new RegExp(`(?=.{${width + 1}})(.{1,${width}}) +`, 'g'), '$1\n'), spaces);
}

function plainPage(definition: Definition): string {
  const { name, summary, description, example, returns } = definition;
  const rows = parameters(definition).map((row) =>
    [wrapped(`${row.name}  (${[row.type, row.absent].filter(Boolean).join('; ')})`, 2), wrapped(row.description, 6)]
      .join('\n')
      .trimEnd(),
  );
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
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;
  const table = (head: string[], rows: string[][]): string | undefined =>
    rows.length > 0 ? [head, head.map(() => '---'), ...rows].map(line).join('\n') : undefined;
  const rows = parameters(definition).map((row) => [
    `\`${row.name}\``,
    row.type,
    row.absent.replace(/^default: (.*)/, '`$1`'),
    row.description,
  ]);
  return [
    `### ${name}`,
    summary,
    description?.trim(),
    example && `\`\`\`yaml\n${example.trim()}\n\`\`\``,
    table(['Parameter', 'Type', 'Default', 'Meaning'], rows),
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

export async function docCommand(task: string | undefined, { markdown }: { markdown?: boolean }): Promise<void> {
  const catalog = await openCatalog();
  const text =
    task === undefined
      ? (markdown ? reference : overview)(await catalog.grouped())
      : (markdown ? markdownSection : plainPage)(await catalog.load(catalog.resolve(task) ?? task));
  process.stdout.write(`${text}\n`);
}
