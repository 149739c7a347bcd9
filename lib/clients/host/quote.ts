import { IchorError } from '../../sdk/index.ts';

/** One word for a POSIX shell, whatever it holds. */
export function quote(word: string): string {
  if (word.includes('\0')) throw new IchorError('a command cannot hold a NUL character');
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Like `quote`, but only where needed: for commands that people read. */
export function quoteIfNeeded(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : quote(word);
}

/** A shell script in which each value stays one word, and each list as many words as it has. */
export function sh(parts: TemplateStringsArray, ...values: (string | number | readonly string[])[]): string {
  const quoted = values.map((value) => (typeof value === 'object' ? value.map(quote).join(' ') : quote(String(value))));
  return parts.map((part, index) => part + (quoted[index] ?? '')).join('');
}

function expanded(path: string, literal: (text: string) => string): string {
  const [home = ''] = /^~[\w.-]*(?:\/|$)/.exec(path) ?? [];
  const pieces = path.slice(home.length).split(/(\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\}))/);
  const words = pieces.map((piece, index) => {
    if (index % 2 === 0) return piece && literal(piece);
    // A variable that is not set stays as it was written.
    return `"\${${piece.replace(/[${}]/g, '')}-$(printf %s ${quote(piece)})}"`;
  });
  return home + words.join('') || "''";
}

/** One word in which, as in Ansible's paths, a leading `~` and `$NAME` take the host's values. */
export function expandedPath(path: string): string {
  return expanded(path, quote);
}

/** Like `expandedPath`, with `*`, `?` and `[a-z]` left for the shell to match. */
export function globPattern(pattern: string): string {
  return expanded(pattern, (text) => text.replace(/[^\w*?[\]!./-]+/g, quote));
}
