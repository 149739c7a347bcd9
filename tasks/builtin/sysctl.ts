import { z } from 'zod';
import type { HostWriter } from '../../lib/clients/host/index.ts';
import { readHost, sh, writeHost } from '../../lib/clients/host/index.ts';
import { parseBoolean } from '../../lib/common/values.ts';
import type { Change } from '../../lib/sdk/index.ts';
import { defineTask, flag, IchorError } from '../../lib/sdk/index.ts';
import { fileId } from './files/attributes.ts';
import type { EditedFile, Editor, EditParams } from './files/edit.ts';
import { applyEdit, linesWithEnds, observeEdit, planEdit } from './files/edit.ts';
import { AS_ADMINISTRATOR } from './support/command.ts';
import { path, text } from './support/params.ts';

const params = z
  .strictObject({
    name: text
      .refine((name) => /^[\w*][^\s=]*$/.test(name), 'it must be a name such as vm.swappiness')
      .describe('The setting.'),
    value: text
      .refine((value) => /^[^\n]*\S[^\n]*$/.test(value.trim()), 'it must be one line that is not empty')
      .transform((value) => (parseBoolean(value) === undefined ? value.trim() : String(Number(parseBoolean(value)))))
      .optional()
      .describe('Its value.'),
    state: z
      .enum(['present', 'absent'])
      .default('present')
      .describe('`absent` takes it out of the file, and leaves the kernel as it is.'),
    sysctl_file: path.default('/etc/sysctl.conf').describe('The file that keeps it.'),
    reload: flag.default(true).describe('Load the file when it changes, or when the kernel has another value.'),
    sysctl_set: flag
      .default(false)
      .describe('Set it in the kernel first, so that a value which that refuses is not kept.'),
    ignoreerrors: flag.default(false).describe('Pass over settings that the kernel does not have.'),
  })
  .refine(({ state, value }) => state === 'absent' || value !== undefined, 'state: present needs value');

type Params = z.output<typeof params>;

interface Setting {
  file: EditedFile;
  /** Undefined if the kernel lacks it, or nobody asks. */
  running?: string;
}

const spaced = (value: string): string => value.trim().split(/\s+/).join(' ');
const fileOf = ({ sysctl_file }: Params): EditParams => ({ path: sysctl_file, backup: false });
const isToRun = ({ state, reload, sysctl_set }: Params): boolean => state === 'present' && (reload || sysctl_set);

/** Of several lines for it the last counts, and one is left. Other settings' lines are not touched. */
function withSetting(before: string, { name, value, state }: Params): string {
  const lines = linesWithEnds(before);
  const isOwn = (line: string): boolean => line.includes('=') && line.split('=')[0]?.trim() === name;
  const first = lines.findIndex(isOwn);
  if (
    state === 'present' &&
    lines
      .findLast(isOwn)
      ?.replace(/^[^=]*=/, '')
      .trim() === value
  )
    return before;
  const own = state === 'present' ? `${name}=${value}\n` : '';
  if (first < 0) return own && before.match(/[^\n]$/) ? `${before}\n${own}` : before + own;
  return lines.map((line, index) => (index === first ? own : isOwn(line) ? '' : line)).join('');
}

async function runSysctl(host: HostWriter, { ignoreerrors }: Params, what: string, args: string[]): Promise<void> {
  const { exitCode, stderr } = await host.run(
    AS_ADMINISTRATOR + sh`exec sysctl ${ignoreerrors ? ['-e', ...args] : args}`,
  );
  // Some releases exit with 0 when the kernel refuses a value.
  if (exitCode !== 0 || /Invalid argument|Read-only file system|permission denied/i.test(stderr)) {
    throw new IchorError(`cannot ${what} on ${host.name}: ${stderr.trim()}`, {
      hint: 'A setting may need its module loaded first, or become: true.',
    });
  }
}

export default defineTask<Params, Setting>({
  name: 'sysctl',
  summary: "A setting of the host's kernel, in a file and in effect.",
  example: '- sysctl:\n    name: net.ipv4.ip_forward\n    value: 1\n    sysctl_file: /etc/sysctl.d/90-kubernetes.conf',
  params,
  aliases: { key: 'name', val: 'value' },
  exactNumbers: true,
  accumulates: true,
  id: ({ sysctl_file }, ctx) => fileId(sysctl_file, ctx),
  async observe(wanted, ctx) {
    const editor: Editor = { ifMissing: 'create', edit: (before) => ({ text: withSetting(before, wanted), msg: '' }) };
    const [file, asked] = await Promise.all([
      observeEdit(ctx, fileOf(wanted), editor),
      isToRun(wanted) ? (await readHost(ctx)).run(AS_ADMINISTRATOR + sh`exec sysctl -n ${wanted.name}`) : undefined,
    ]);
    return { file, running: asked?.exitCode === 0 ? spaced(asked.stdout) : undefined };
  },
  plan(wanted, { file, running }) {
    const to = spaced(wanted.value ?? '');
    const differs = isToRun(wanted) && running !== to && !(running === undefined && wanted.ignoreerrors);
    const live: Change = {
      action: 'update',
      resource: `sysctl ${wanted.name} on ${file.host}`,
      field: 'value',
      from: running,
      to,
      risk: 'safe',
    };
    return [...planEdit(fileOf(wanted), file), ...(differs ? [live] : [])];
  },
  async apply(wanted, { actual, changes }, ctx) {
    const host = await writeHost(ctx);
    const { name, value, state, sysctl_set, reload } = wanted;
    if (sysctl_set && state === 'present') await runSysctl(host, wanted, `set ${name}`, ['-w', `${name}=${value}`]);
    await applyEdit(fileOf(wanted), { actual: actual.file, changes }, ctx);
    if (reload) await runSysctl(host, wanted, `load ${actual.file.dest}`, [`--load=${actual.file.dest}`]);
  },
});
