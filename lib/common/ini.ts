// INI text as Python's configparser reads it, which the packages for Node do not: `:` for `=`, and continued values.
import { InputError } from './errors.ts';
import { remember } from './values.ts';

export interface IniValue {
  /** Null for a key that stands alone. */
  text: string | null;
  line: number;
}

export type IniSections = Map<string, Map<string, IniValue>>;

interface IniOptions {
  caseSensitive?: boolean;
  allowNoValue?: boolean;
  /** The section of keys that come before any heading. Without it they are refused. */
  firstSection?: string;
}

export function parseIni(text: string, file: string, options: IniOptions = {}): IniSections {
  const sections: IniSections = new Map();
  const open = (name: string): Map<string, IniValue> => remember(sections, name, () => new Map());
  let section = options.firstSection === undefined ? undefined : open(options.firstSection);
  let last: { value: IniValue; indent: number } | undefined;
  for (const [index, whole] of text.split(/\r\n?|\n/).entries()) {
    const [line, indent, content] = [index + 1, whole.search(/\S/), whole.trim()];
    const refuse = (message: string, hint: string): InputError =>
      new InputError([{ message, hint, position: { file, line } }]);
    if (content === '' || /^[#;]/.test(content)) continue;
    if (last && indent > last.indent) {
      last.value.text = `${last.value.text ?? ''}\n${content}`.trim();
      continue;
    }
    const [, heading] = /^\[(.+)\]/.exec(content) ?? [];
    if (heading !== undefined) {
      [section, last] = [open(heading), undefined];
      continue;
    }
    const [, written = '', value] = /^([^=:]*?)\s*(?:[=:]\s*(.*))?$/s.exec(content) ?? [];
    const key = options.caseSensitive ? written : written.toLowerCase();
    if (!section) throw refuse('this line is in no section', 'Put a heading such as [defaults] above it.');
    if (key === '' || (value === undefined && !options.allowNoValue))
      throw refuse('this line is no setting', 'Write name = value.');
    if (section.has(key)) throw refuse(`${key} is set twice`, 'Remove one of them.');
    last = { value: { text: value ?? null, line }, indent };
    section.set(key, last.value);
  }
  return sections;
}
