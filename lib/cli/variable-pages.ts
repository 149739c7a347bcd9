import type { Option, Options, OptionType } from '../common/argument-spec/options.ts';
import type { Declaration } from '../playbook/declarations.ts';
import { plainRow, type Row, rowTable, table, wrapped } from './doc-layout.ts';

const TYPE_WORDS: Partial<Record<OptionType, string>> = {
  str: 'text',
  int: 'integer',
  float: 'number',
  bool: 'boolean',
  dict: 'mapping',
  raw: 'any',
};
const NOTHING_DECLARED = 'It declares no variables. A role does that in meta/argument_specs.yaml.';

const wordFor = (type: OptionType): string => TYPE_WORDS[type] ?? type;

function typeOf({ type, elements, choices }: Option): string {
  const one = Array.isArray(choices) ? choices.join(' | ') : elements && wordFor(elements);
  if (type === 'list') return one ? `list of ${one}` : 'list';
  return one || wordFor(type ?? 'str');
}

function absentOf({ required, default: fallback }: Option): string {
  if (fallback === undefined || fallback === null) return required ? 'required' : '';
  return `default: ${typeof fallback === 'string' && /^.+$/.test(fallback) ? fallback : JSON.stringify(fallback)}`;
}

/** A row for each variable, followed by those of the keys in it. */
function rowsOf(options: Options, prefix = ''): Row[] {
  return Object.entries(options).flatMap(([key, option]) => [
    { name: prefix + key, type: typeOf(option), absent: absentOf(option), description: option.description ?? '' },
    ...rowsOf(option.options ?? {}, `${prefix}${key}${option.type === 'list' ? '[]' : ''}.`),
  ]);
}

const nameOf = ({ role, entryPoint }: Declaration): string =>
  entryPoint === 'main' ? role : `${role}, tasks_from: ${entryPoint}`;

const paragraphs = (parts: (string | undefined)[]): string => parts.filter(Boolean).join('\n\n');

export function plainVariables(name: string, declarations: readonly Declaration[]): string {
  const sections = declarations.map((each) => {
    const heading = each.summary ? `${each.summary} (${nameOf(each)})` : nameOf(each);
    const lines = [heading, each.description && wrapped(each.description, 0), ...rowsOf(each.options).map(plainRow)];
    return lines.filter(Boolean).join('\n');
  });
  return paragraphs([`${name}: its variables`, ...(sections.length > 0 ? sections : [NOTHING_DECLARED])]);
}

function markdownSection(each: Declaration): string {
  const variables = rowTable('Variable', rowsOf(each.options));
  return paragraphs([`## ${nameOf(each)}`, each.summary, each.description, variables]);
}

export function markdownVariables(name: string, declarations: readonly Declaration[]): string {
  return paragraphs([
    `# Variables of ${name}`,
    ...(declarations.length > 0 ? declarations.map(markdownSection) : [NOTHING_DECLARED]),
  ]);
}

export function variableOverview(playbooks: Map<string, Declaration[]>): string {
  const sections = [...playbooks].map(([name, declarations]) => {
    const variables = new Set(declarations.flatMap(({ options }) => Object.keys(options)));
    return `${name}\n${wrapped([...variables].join(', '), 2)}`;
  });
  return paragraphs([...sections, '"ichor doc PLAYBOOK" describes them.']);
}

export function variableReference(playbooks: Map<string, Declaration[]>): string {
  const link = ({ role, summary }: Declaration): string => `[${summary ?? role}](#${role.replaceAll('.', '')})`;
  const sections = new Map([...playbooks.values()].flat().map((each) => [nameOf(each), markdownSection(each)]));
  return paragraphs([
    '# Variable reference',
    "Generated from the shipped roles by `npm run docs`. `ichor doc site` shows one playbook's variables in a terminal.",
    'Set them in the inventory, which outranks every default. A name that ends in `*` stands for all that start so.',
    table(
      ['Playbook', 'Its variables'],
      [...playbooks].map(([name, declarations]) => [`\`${name}\``, declarations.map(link).join(', ')]),
    ),
    ...[...sections].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, section]) => section),
  ]);
}
