import { z } from 'zod';
import { flag } from '../../lib/sdk/index.ts';
import type { Edit } from './files/edit.ts';
import { defineEdit, editParams, linesWithEnds } from './files/edit.ts';
import { compiled, expanded, given, matches, pattern, text } from './support/params.ts';

const params = z
  .strictObject({
    ...editParams,
    line: text.optional().describe('The line.'),
    regexp: pattern
      .optional()
      .describe('The last line that matches is replaced. With `absent`, all that match are removed.'),
    search_string: text.optional().describe('The same, for lines that hold this text.'),
    state: z.enum(['present', 'absent']).default('present').describe('Whether the line should be there.'),
    backrefs: flag
      .default(false)
      .describe('`line` may use the groups of `regexp`, and nothing is added if no line matches.'),
    insertafter: pattern.optional().describe('A new line goes after the last that matches. Default: `EOF`.'),
    insertbefore: pattern.optional().describe('Or before it. `BOF` is the start of the file.'),
    firstmatch: flag.default(false).describe('Take the first line that matches, not the last.'),
    create: flag.default(false).describe('Make the file if it is missing.'),
  })
  .refine(({ state, line }) => state === 'absent' || line !== undefined, 'state: present needs line')
  .refine(
    ({ line, regexp, search_string }) => given(line, regexp, search_string) > 0,
    'give line, regexp or search_string',
  )
  .refine(({ regexp, search_string }) => given(regexp, search_string) < 2, 'give regexp or search_string, not both')
  .refine(
    ({ backrefs, regexp, state }) => !backrefs || regexp !== undefined || state === 'absent',
    'backrefs needs regexp',
  )
  .refine(
    ({ insertafter, insertbefore }) => given(insertafter, insertbefore) < 2,
    'give insertafter or insertbefore, not both',
  );

type Params = z.output<typeof params>;
type Test = (line: string) => boolean;

const withoutEnd = (line: string): string => line.replace(/[\r\n]+$/, '');

function matching(written: string): Test {
  const expression = compiled(written);
  return (line) => matches(expression, line);
}

function sought({ regexp, search_string: literal }: Params): Test | undefined {
  if (regexp !== undefined) return matching(regexp);
  return literal === undefined ? undefined : (line) => line.includes(literal);
}

function placeFor(lines: string[], { insertafter, insertbefore }: Params, find: (test: Test) => number): number {
  const anchor = insertbefore ?? insertafter ?? 'EOF';
  if (anchor === 'BOF') return 0;
  const found = anchor === 'EOF' ? -1 : find(matching(anchor));
  return found < 0 ? lines.length : found + (insertbefore === undefined ? 1 : 0);
}

function ensureLine(before: string, wanted: Params): Edit {
  const { line = '', regexp = '', backrefs } = wanted;
  const lines = linesWithEnds(before);
  const find = (test: Test): number => (wanted.firstmatch ? lines.findIndex(test) : lines.findLastIndex(test));
  const test = sought(wanted);
  const matched = test ? find(test) : -1;
  const place = placeFor(lines, wanted, (isAnchor) => find((each) => isAnchor(each) && withoutEnd(each) !== line));
  // As in Ansible, with `firstmatch` the same line further down is another one.
  const near =
    wanted.firstmatch && wanted.insertbefore !== 'BOF' && wanted.insertafter !== 'BOF'
      ? lines.slice(0, place + 1)
      : lines;
  const at = matched >= 0 ? matched : near.findLastIndex((each) => withoutEnd(each) === line);
  const unchanged = { text: before, msg: '', fields: { backup: '' } };
  if (at >= 0) {
    const [match] = backrefs ? compiled(regexp).execAll(lines[at] ?? '') : [];
    const replacement = (match ? expanded(line, match) : line).replace(/\n?$/, '\n');
    return replacement === lines[at]
      ? unchanged
      : { ...unchanged, text: lines.with(at, replacement).join(''), msg: 'line replaced' };
  }
  if (backrefs) return unchanged;
  const head = lines
    .slice(0, place)
    .join('')
    .replace(/(?<=[^\r\n])$/, '\n');
  return { ...unchanged, text: `${head}${line}\n${lines.slice(place).join('')}`, msg: 'line added' };
}

function removeLines(before: string, exists: boolean, wanted: Params): Edit {
  if (!exists) return { text: before, msg: 'file not present' };
  const test = sought(wanted) ?? ((each: string): boolean => withoutEnd(each) === wanted.line);
  const lines = linesWithEnds(before);
  const kept = lines.filter((each) => !test(each));
  const found = lines.length - kept.length;
  return { text: kept.join(''), msg: found > 0 ? `${found} line(s) removed` : '', fields: { found, backup: '' } };
}

export default defineEdit({
  name: 'lineinfile',
  summary: 'One line in a text file on the host, or its absence.',
  example:
    "- lineinfile:\n    path: /etc/ssh/sshd_config\n    regexp: '^#?PasswordAuthentication'\n    line: PasswordAuthentication no",
  returns: { found: 'With `absent`, how many lines matched.' },
  params,
  aliases: { regex: 'regexp', value: 'line' },
  backupField: 'backup',
  editor: (wanted) =>
    wanted.state === 'absent'
      ? { ifMissing: 'ignore', edit: (before, exists) => removeLines(before, exists, wanted) }
      : { ifMissing: wanted.create ? 'create' : 'fail', edit: (before) => ensureLine(before, wanted) },
});
