import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { readHost, sh, writeHost } from '../../lib/clients/host/index.ts';
import { splitWords } from '../../lib/clients/ssh/words.ts';
import type { Change } from '../../lib/sdk/index.ts';
import { defineTask, NotYet, withFields } from '../../lib/sdk/index.ts';
import type { EditedFile, EditParams } from './files/edit.ts';
import { applyEdit, linesWithEnds, observeEdit, planEdit } from './files/edit.ts';
import { AS_ADMINISTRATOR, linesOf } from './support/command.ts';
import { text } from './support/params.ts';

const params = z.strictObject({
  name: text.refine((name) => /^\w[\w.-]*$/.test(name), 'it must be the name of a module').describe('The module.'),
  state: z.enum(['present', 'absent']).default('present').describe('Whether it should be loaded.'),
  params: text
    .refine((all) => !all.includes('\n'), 'they must be on one line')
    .default('')
    .describe('Its parameters, for when it is loaded.'),
  persistent: z
    .enum(['disabled', 'present', 'absent'])
    .default('disabled')
    .describe('`present` has it loaded at boot, with its parameters. `absent` comments such lines out.'),
});

type Params = z.output<typeof params>;

interface Module {
  resource: string;
  loaded: boolean;
  files: EditedFile[];
}

const [AT_BOOT, OPTIONS] = ['/etc/modules-load.d', '/etc/modprobe.d'];
const fileAt = (path: string): EditParams => ({ path, backup: false });
const canonical = (name: string): string => name.replaceAll('-', '_');

/** Prints `loaded` if it is, or is built in, and then each line of the boot settings after the name of its file. */
function lookScript({ name, persistent }: Params): string {
  const either = name.replaceAll('.', '\\.').replace(/[-_]/g, '[-_]');
  const loaded = sh`if grep -qs -e ${`^${either} `} -e ${`/${either}\\.ko$`} /proc/modules "/lib/modules/$(uname -r)/modules.builtin"; then echo loaded; fi`;
  return persistent === 'disabled' ? loaded : `${loaded}\ngrep -Hs '' ${AT_BOOT}/*.conf ${OPTIONS}/*.conf; :`;
}

/** The edit that each file needs, by its path. `settings` are the files' lines. */
function bootEdits(
  { name, params: options, persistent }: Params,
  settings: string[][],
): Map<string, (text: string) => string> {
  const wordsOf = (line: string): string[] =>
    line
      .replace(/[#;].*/, '')
      .trim()
      .split(/\s+/);
  const names = (line: string): boolean => canonical(wordsOf(line).join(' ')) === canonical(name);
  const tunes = (line: string): boolean =>
    wordsOf(line)[0] === 'options' && canonical(wordsOf(line)[1] ?? '') === canonical(name);
  const edits = new Map<string, (text: string) => string>();
  const among = (test: (line: string) => boolean): string[][] => settings.filter(([, line = '']) => test(line));
  const commentOut = (test: (line: string) => boolean): void => {
    for (const [file = ''] of among(test))
      edits.set(file, (all) =>
        linesWithEnds(all)
          .map((line) => (test(line) ? `#${line}` : line))
          .join(''),
      );
  };
  const append = (file: string, lines: string[]): void => {
    const first = edits.get(file) ?? String;
    edits.set(file, (all) => first(all).replace(/(?<=[^\n])$/, '\n') + lines.map((line) => `${line}\n`).join(''));
  };
  if (persistent === 'absent') for (const test of [names, tunes]) commentOut(test);
  if (persistent !== 'present') return edits;
  if (among(names).length === 0) append(`${AT_BOOT}/${name}.conf`, [name]);
  const wanted = options.split(/\s+/).filter(Boolean);
  const kept = among(tunes).flatMap(([, line = '']) => wordsOf(line).slice(2));
  if (isDeepStrictEqual(new Set(kept), new Set(wanted))) return edits;
  commentOut(tunes);
  if (wanted.length > 0)
    append(
      `${OPTIONS}/${name}.conf`,
      wanted.map((option) => `options ${name} ${option}`),
    );
  return edits;
}

export default defineTask<Params, Module>({
  name: 'modprobe',
  summary: "A module of the host's kernel, loaded or not, now and at boot.",
  description: 'A module that is loaded is not loaded again for other parameters.',
  example: '- modprobe:\n    name: br_netfilter\n    persistent: present',
  returns: { name: 'As it was given, as are `params` and `state`.' },
  params,
  accumulates: true,
  id: ({ name }, ctx) => `kernel module ${canonical(name)} on ${ctx.target.name}`,
  async observe(wanted, ctx) {
    const host = await readHost(ctx);
    const lines = linesOf(await host.output('list the modules', lookScript(wanted)));
    const loaded = lines[0] === 'loaded';
    if (!loaded && wanted.state === 'present') {
      const { exitCode, stderr } = await host.run(AS_ADMINISTRATOR + sh`exec modprobe --dry-run -- ${wanted.name}`);
      if (exitCode !== 0)
        throw withFields(new NotYet(`cannot load ${wanted.name} on ${host.name}: ${stderr.trim()}`), {
          rc: exitCode,
          stderr,
        });
    }
    const edits = bootEdits(
      wanted,
      lines.map((line) => line.split(/(?<=\.conf):(.*)/s)),
    );
    const files: EditedFile[] = [];
    for (const [path, edit] of edits) {
      files.push(
        await observeEdit(ctx, fileAt(path), {
          ifMissing: 'create',
          edit: (before) => ({ text: edit(before), msg: '' }),
        }),
      );
    }
    return { resource: `kernel module ${wanted.name} on ${host.name}`, loaded, files };
  },
  plan({ state }, { resource, loaded, files }) {
    const own: Change[] =
      loaded === (state === 'present')
        ? []
        : [{ action: 'update', resource, field: 'loaded', from: loaded, to: !loaded, risk: 'safe' }];
    return [...own, ...files.flatMap((file) => planEdit(fileAt(file.dest), file))];
  },
  async apply({ name, state, params: options }, { actual, changes }, ctx) {
    if (changes.some(({ field }) => field === 'loaded')) {
      const args = state === 'present' ? ['--', name, ...splitWords(options)] : ['-r', '--', name];
      await (await writeHost(ctx)).output(
        `${state === 'present' ? 'load' : 'unload'} ${name}`,
        AS_ADMINISTRATOR + sh`exec modprobe ${args}`,
      );
    }
    for (const file of actual.files) await applyEdit(fileAt(file.dest), { actual: file, changes }, ctx);
  },
  result: ({ name, params: options, state }) => ({ name, params: options, state }),
});
