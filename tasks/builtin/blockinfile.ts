import { z } from 'zod';
import { flag } from '../../lib/sdk/index.ts';
import type { Edit } from './files/edit.ts';
import { defineEdit, editParams, linesWithEnds } from './files/edit.ts';
import { compiled, given, matches, pattern, text } from './support/params.ts';

const params = z
  .strictObject({
    ...editParams,
    block: text.nullish().describe('The lines between the markers. With none, the block is removed.'),
    state: z.enum(['present', 'absent']).default('present').describe('Whether the block should be there.'),
    marker: text
      .default('# {mark} ANSIBLE MANAGED BLOCK')
      .describe("The line around it. Each of a file's blocks needs its own."),
    marker_begin: text.default('BEGIN').describe('What `{mark}` is in the first.'),
    marker_end: text.default('END').describe('What it is in the last.'),
    insertafter: pattern.optional().describe('A new block goes after the last line that matches. Default: `EOF`.'),
    insertbefore: pattern.optional().describe('Or before it. `BOF` is the start of the file.'),
    prepend_newline: flag.default(false).describe('Keep an empty line before the block.'),
    append_newline: flag.default(false).describe('Keep an empty line after it.'),
    create: flag.default(false).describe('Make the file if it is missing.'),
  })
  .refine(
    ({ insertafter, insertbefore }) => given(insertafter, insertbefore) < 2,
    'give insertafter or insertbefore, not both',
  );

type Params = z.output<typeof params>;

function placeFor(lines: string[], { insertafter, insertbefore }: Params): number {
  if (insertbefore === 'BOF') return 0;
  if (insertbefore === undefined && (insertafter ?? 'EOF') === 'EOF') return lines.length;
  const [anchor, below] = [insertbefore ?? insertafter ?? '', insertbefore === undefined ? 1 : 0];
  const expression = compiled(anchor);
  if (!/^\(\?\w*m/.test(anchor)) {
    const found = lines.findLastIndex((line) => matches(expression, line));
    return found < 0 ? lines.length : found + below;
  }
  // With (?m) it is sought in the whole text, where the first match counts.
  const all = lines.join('');
  const [match] = expression.execAll(all);
  return match ? all.slice(0, match.index + below * match[0].length).split('\n').length - 1 + below : lines.length;
}

function withBlock(before: string, exists: boolean, wanted: Params): Edit {
  const isWanted = wanted.state === 'present' && Boolean(wanted.block);
  if (!exists && wanted.state === 'absent') return { text: before, msg: `File ${wanted.path} not present` };
  const [begin = '', end = ''] = [wanted.marker_begin, wanted.marker_end].map(
    (mark) => `${wanted.marker.replaceAll('{mark}', () => mark)}\n`,
  );
  const lines = linesWithEnds(before);
  const marks = [lines.lastIndexOf(begin), lines.lastIndexOf(end)];
  const [from = 0, to = from] = marks.includes(-1)
    ? [placeFor(lines, wanted)]
    : [Math.min(...marks), Math.max(...marks) + 1];
  let [head, tail] = [
    lines
      .slice(0, from)
      .join('')
      .replace(/(?<=[^\n])$/, '\n'),
    lines.slice(to).join(''),
  ];
  if (wanted.state === 'present' && wanted.prepend_newline && !/^$|(^|\n)\n$/.test(head)) head += '\n';
  if (wanted.state === 'present' && wanted.append_newline && /^[^\n]/.test(tail)) tail = `\n${tail}`;
  const after = head + (isWanted ? begin + wanted.block?.replace(/\n?$/, '\n') + end : '') + tail;
  const done = !exists ? 'File created' : isWanted ? 'Block inserted' : 'Block removed';
  return { text: after, msg: after === before ? '' : done };
}

export default defineEdit({
  name: 'blockinfile',
  summary: 'Lines between two markers in a text file on the host, or their absence.',
  example:
    '- blockinfile:\n    path: /etc/hosts\n    marker: "# {mark} cluster"\n    block: |\n      192.0.2.11 node-1\n      192.0.2.12 node-2',
  params,
  aliases: { content: 'block' },
  editor: (wanted) => ({
    ifMissing: !wanted.create ? 'fail' : wanted.state === 'present' ? 'create' : 'ignore',
    edit: (before, exists) => withBlock(before, exists, wanted),
  }),
});
