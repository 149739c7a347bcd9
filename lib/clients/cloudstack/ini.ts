import { IchorError } from '../../sdk/index.ts';

export type Sections = Map<string, Map<string, string>>;

/** What every section inherits. */
export const DEFAULTS = 'DEFAULT';

/** Text in quotes, or else up to a comment that follows a space. */
function bare(value: string): string {
  return /^(["'])(.*?)\1(?:\s+[#;].*)?$/.exec(value)?.[2] ?? value.replace(/(^|\s+)[#;].*/, '');
}

/**
 * Reads the dialect of Python's configparser, which the `ini` package does not: `:` may stand for `=`, keys have no
 * case, a dot in a section's name is just a dot, and a key that is set twice is a mistake.
 */
export function parseIni(text: string, file: string): Sections {
  const sections: Sections = new Map();
  let name = DEFAULTS;
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const content = line.trim();
    if (content === '' || /^[#;]/.test(content)) continue;
    const header = /^\[([^\]]*)\]/.exec(content)?.[1];
    name = header?.trim() ?? name;
    const section = sections.get(name) ?? new Map<string, string>();
    sections.set(name, section);
    if (header !== undefined) continue;

    // No error shows the line, which may hold a secret.
    const place = `line ${index + 1} of ${file}`;
    const [, written, value = ''] = /^([\w.-]+)\s*[=:]\s*(.*)$/.exec(content) ?? [];
    const key = written?.toLowerCase();
    if (key === undefined) {
      throw new IchorError(`${place} is neither a [section] nor key = value`, {
        hint: 'Start a comment with #, and keep each value on one line.',
      });
    }
    if (section.has(key) && section.get(key) !== bare(value)) {
      throw new IchorError(`${place} sets ${key} a second time in [${name}]`, {
        hint: 'Keep one, or give each account a section of its own.',
      });
    }
    section.set(key, bare(value));
  }
  return sections;
}
