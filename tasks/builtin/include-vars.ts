import { readdirSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import * as z from 'zod';
import type { Vars } from '../../lib/sdk/index.ts';
import { flag, IchorError, numeric, oneOrMany } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import {
  commaList,
  compiled,
  given,
  matches,
  path,
  pattern,
  regularExpression,
  variableName,
} from './support/params.ts';

const params = z
  .strictObject({
    file: path.optional().describe("A YAML or JSON file, sought in the role's and the playbook's `vars/`."),
    name: variableName.optional().describe("Puts the file's variables in one mapping of this name."),
    dir: path.optional().describe('A folder whose files are read in name order.'),
    depth: numeric(z.int().min(0)).default(0).describe('How many levels of `dir` to read. 0 means all.'),
    files_matching: regularExpression
      .optional()
      .describe('Read only the files whose names match this regular expression.'),
    ignore_files: oneOrMany(pattern).default([]).describe('Leave out the files whose names end in a match of these.'),
    extensions: commaList.default(['json', 'yaml', 'yml']).describe('The endings that files in `dir` may have.'),
    ignore_unknown_extensions: flag.default(false).describe('Pass over files with other endings instead of failing.'),
  })
  .refine(({ file, dir }) => given(file, dir) === 1, 'give either file or dir')
  .refine(({ name, dir }) => given(name, dir) < 2, 'name together with dir is not supported');

function filesUnder(folder: string, wanted: z.output<typeof params>, level = 1): string[] {
  const names = readdirSync(folder).sort();
  const folders = names.filter((name) => statSync(join(folder, name)).isDirectory());
  const files = names.filter((name) => {
    if (folders.includes(name) || wanted.files_matching?.test(name) === false) return false;
    if (wanted.ignore_files.some((ending) => matches(compiled(`(?:${ending})$`), name))) return false;
    if (wanted.extensions.includes(extname(name).slice(1))) return true;
    if (wanted.ignore_unknown_extensions) return false;
    throw new IchorError(`${join(folder, name)} does not end in ${wanted.extensions.join(', ')}`, {
      hint: 'Set ignore_unknown_extensions: true to pass over it.',
    });
  });
  const deeper = level === wanted.depth ? [] : folders;
  return [
    ...files.map((name) => join(folder, name)),
    ...deeper.flatMap((name) => filesUnder(join(folder, name), wanted, level + 1)),
  ];
}

export default defineHarmlessAction({
  name: 'include_vars',
  summary: 'Reads variables from a file or a folder on the controller.',
  example: '- include_vars:\n    file: sizes.yaml\n    name: sizes',
  returns: {
    ansible_included_var_files: 'The files that were read.',
    ansible_facts: 'Their variables, unrendered. No output shows them.',
  },
  params,
  affects: 'variables',
  defines: 'variables',
  unshown: ['ansible_facts'],
  async run(wanted, ctx) {
    const found = ctx.findFile(wanted.file ?? wanted.dir ?? '', 'vars');
    if (wanted.dir !== undefined && !statSync(found).isDirectory()) throw new IchorError(`${found} is not a folder`);
    const files = wanted.dir === undefined ? [found] : filesUnder(found, wanted);
    const read: Vars[] = files.map((file) => ctx.playbook.includeVars(file, wanted.name));
    return { ansible_included_var_files: files, ansible_facts: Object.assign({}, ...read) };
  },
});
