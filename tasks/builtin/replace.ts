import { z } from 'zod';
import type { Edit } from './files/edit.ts';
import { defineEdit, editParams } from './files/edit.ts';
import { compiled, expanded, pattern, text } from './support/params.ts';

const params = z.strictObject({
  ...editParams,
  regexp: pattern.describe('What to replace. `^` and `$` stand for the ends of any line.'),
  replace: text.default('').describe('What to put there, in which `\\1` is the first group.'),
  after: pattern.optional().describe('Replace only after the first match of this.'),
  before: pattern.optional().describe('Replace only before a match of this: the next after `after`, or else the last.'),
});

/** The part of the text in which to replace. */
function sectionOf(all: string, { after = '', before = '' }: z.output<typeof params>): [number, number] | undefined {
  if (after === '' && before === '') return [0, all.length];
  const [match] = compiled(
    `(?P<lead>${after})(?P<section>.*${after && before && '?'})${before}`.replace(
      /^\(\?P<lead>((?:\(\?[imsx]+\))+)/,
      '$1(?P<lead>',
    ),
    's',
  ).execAll(all);
  const start = match && match.index + (match.groups?.lead?.length ?? 0);
  return start === undefined ? undefined : [start, start + (match?.groups?.section?.length ?? 0)];
}

function replaced(all: string, wanted: z.output<typeof params>): Edit {
  const [start, end] = sectionOf(all, wanted) ?? [];
  const fields = { rc: 0 };
  if (start === undefined)
    return { text: all, msg: 'Pattern for before/after params did not match the given file', fields };
  const section = all.slice(start, end);
  const found = compiled(wanted.regexp, 'm').execAll(section);
  let [made, from] = [all.slice(0, start), 0];
  for (const match of found) {
    made += section.slice(from, match.index) + expanded(wanted.replace, match);
    from = match.index + match[0].length;
  }
  made += all.slice(start + from);
  return { text: made, msg: made === all ? '' : `${found.length} replacements made`, fields };
}

export default defineEdit({
  name: 'replace',
  summary: 'Replaces every match of a pattern in a text file on the host.',
  description: 'A second run changes nothing only if the pattern does not match its own replacement.',
  example: "- replace:\n    path: /etc/fstab\n    regexp: '^([^#].*\\sswap\\s.*)$'\n    replace: '# \\1'",
  params,
  editor: (wanted) => ({ ifMissing: 'fail', edit: (before) => replaced(before, wanted) }),
});
