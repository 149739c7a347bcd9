import { indent } from '../report/style.ts';

/** A parameter or a variable. */
export interface Row {
  name: string;
  type: string;
  /** Whether it is required, or what it defaults to. */
  absent: string;
  description: string;
}

export function wrapped(text: string, spaces: number): string {
  const width = 79 - spaces;
  return indent(text.replace(new RegExp(`(?=.{${width + 1}})(.{1,${width}}) +`, 'g'), '$1\n'), spaces);
}

export function plainRow({ name, type, absent, description }: Row): string {
  const head = `${name}  (${[type, absent].filter(Boolean).join('; ')})`;
  return `${wrapped(head, 2)}\n${wrapped(description, 6)}`.trimEnd();
}

export function table(head: string[], rows: string[][]): string | undefined {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;
  return rows.length > 0 ? [head, head.map(() => '---'), ...rows].map(line).join('\n') : undefined;
}

export function rowTable(noun: string, rows: readonly Row[]): string | undefined {
  return table(
    [noun, 'Type', 'Default', 'Meaning'],
    rows.map((row) => [`\`${row.name}\``, row.type, row.absent.replace(/^default: (.*)/, '`$1`'), row.description]),
  );
}
