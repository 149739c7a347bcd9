import { posix } from 'node:path';
import { z } from 'zod';
import type { HostWriter } from '../../lib/clients/host/index.ts';
import { quote, readHost, writeHost } from '../../lib/clients/host/index.ts';
import { remember } from '../../lib/common/values.ts';
import type { Change } from '../../lib/sdk/index.ts';
import { defineTask, flag, NotYet, oneOrMany } from '../../lib/sdk/index.ts';
import {
  type Archive,
  compareAgain,
  compareArchive,
  type Member,
  shownSource,
  unpackArchive,
} from './files/archive.ts';
import type { Attributes } from './files/attributes.ts';
import {
  ATTRIBUTE_RETURNS,
  attributeChanges,
  attributeResult,
  chmodDigits,
  fileId,
  ownerParams,
  wantedMode,
} from './files/attributes.ts';
import type { Inspection } from './files/inspect.ts';
import { inspect } from './files/inspect.ts';
import { modeSchema } from './files/mode.ts';
import { scratchScript } from './support/download.ts';
import { commaList, given, path, text } from './support/params.ts';

/** With these tar would act outside the folder in which a dry run unpacks. */
const REACHES_OUT = /^(-[a-z]*[CPd]|--(dir|absolute|to-command|remove-files|checkpoint-action|index-file))/;

const params = z
  .strictObject({
    src: path.describe('A tar or zip file, sought in `files/`. With `remote_src`, a path on the host or a URL.'),
    dest: path.describe('The folder on the host, which must exist.'),
    remote_src: flag.optional().describe('`src` is not on the controller.'),
    copy: flag.optional().describe('The opposite of `remote_src`.'),
    creates: path.optional().describe('Do nothing if this exists on the host. It spares each run the transfer.'),
    include: commaList.default([]).describe('Only these members.'),
    exclude: commaList.default([]).describe('All but these.'),
    extra_opts: oneOrMany(text.refine((option) => !REACHES_OUT.test(option), 'it would have tar act outside dest'))
      .default([])
      .describe('Further arguments for tar or unzip, such as `--strip-components=1`.'),
    keep_newer: flag.default(false).describe("Leave files that are newer than the archive's."),
    list_files: flag.default(false).describe('List the members in the result.'),
    validate_certs: flag.default(true).describe("For a URL, whether the server's certificate is checked."),
    mode: modeSchema().optional().describe('The permissions of every member.'),
    ...ownerParams,
  })
  .refine(({ include, exclude }) => include.length === 0 || exclude.length === 0, 'give include or exclude, not both')
  .refine(({ copy, remote_src }) => given(copy, remote_src) < 2, 'give remote_src or copy, not both');

type Params = z.output<typeof params>;

interface Unpacked {
  host: string;
  dest: Inspection;
  /** Undefined if `creates` exists. */
  archive?: Archive;
  listed: string[];
  members: Member[];
}

const MOST_LISTED = 20;

/** What was not given is as the archive has it. */
function attributesOf(
  wanted: Params,
  { name, packed, present }: Member,
  umask: number,
): Attributes & { mode?: number } {
  const { stat } = (name === '.' && present) || packed;
  return {
    owner: wanted.owner ?? String(stat.uid),
    group: wanted.group ?? String(stat.gid),
    mode: wantedMode({ mode: wanted.mode ?? stat.mode }, stat, umask),
  };
}

function isStale({ keep_newer }: Params, { packed, present }: Member): boolean {
  if (!present) return true;
  const isFile = packed.stat.kind === 'file';
  if (keep_newer && isFile && present.stat.modified > packed.stat.modified) return false;
  // A folder may be a link to one, as /bin is.
  if (packed.stat.kind === 'directory') return present.stat.kind === 'file';
  return present.content !== packed.content || (isFile && present.stat.modified !== packed.stat.modified);
}

function changesTo(wanted: Params, member: Member, { host, dest }: Unpacked): Change[] {
  const resource = `file ${posix.join(dest.path, member.name)} on ${host}`;
  if (!member.present) return [{ action: 'create', resource, risk: 'safe' }];
  if (isStale(wanted, member))
    return [{ action: 'update', resource, field: 'content', to: shownSource(wanted), risk: 'safe' }];
  return attributeChanges(resource, attributesOf(wanted, member, dest.umask), member.present.stat, dest.umask);
}

async function setAttributes(host: HostWriter, wanted: Params, { dest, members }: Unpacked): Promise<void> {
  const commands = new Map<string, string[]>();
  for (const member of members) {
    const { owner, group, mode } = attributesOf(wanted, member, dest.umask);
    const isLink = member.packed.stat.kind === 'link' || member.present?.stat.kind === 'link';
    const chmod = mode === undefined || isLink ? '' : ` && xargs -d '\\n' chmod -- ${chmodDigits(mode)} < "$d/names"`;
    remember(commands, `xargs -d '\\n' chown -h -- ${quote(`${owner}:${group}`)} < "$d/names"${chmod}`, () => []).push(
      member.name,
    );
  }
  for (const [command, names] of commands) {
    await host.output(
      `change what is in ${dest.path}`,
      `${scratchScript()}cat > "$d/names" && cd ${quote(dest.path)} && ${command}`,
      { input: `${names.join('\n')}\n` },
    );
  }
}

export default defineTask<Params, Unpacked, Unpacked>({
  name: 'unarchive',
  summary: 'What a tar or zip file holds, in a folder on the host.',
  description:
    'To compare, each run unpacks it in `/var/tmp` on the host, unless `creates` exists. It needs GNU tar, or unzip. Other files in the folder stay.',
  example:
    '- unarchive:\n    src: https://example.com/tool-1.2.3.tar.gz\n    remote_src: true\n    dest: /opt/tool\n    extra_opts: [--strip-components=1]',
  returns: { dest: 'The folder.', files: 'With `list_files`, the members.', ...ATTRIBUTE_RETURNS },
  params,
  accumulates: true,
  id: ({ dest }, ctx) => fileId(dest, ctx),
  async observe(wanted, ctx, before) {
    const host = await readHost(ctx);
    const [dest, made] = await Promise.all([
      inspect(host, wanted.dest, { follow: true }),
      wanted.creates ? inspect(host, wanted.creates) : undefined,
    ]);
    if (before) return { ...before, dest, members: await compareAgain(host, before.members, dest.path) };
    if (made?.stat) return { host: host.name, dest, listed: [], members: [] };
    if (dest.stat?.kind !== 'directory')
      throw new NotYet(`there is no folder ${dest.path} on ${host.name}`, {
        hint: 'Make it first, with the file task.',
      });
    const isRemote = wanted.remote_src ?? wanted.copy === false;
    if (isRemote && !wanted.src.includes('://') && !(await inspect(host, wanted.src)).stat)
      throw new NotYet(`there is no ${wanted.src} on ${host.name}`);
    const archive = { ...wanted, localPath: isRemote ? undefined : ctx.findFile(wanted.src, 'files') };
    return { host: host.name, dest, archive, ...(await compareArchive(host, archive, dest.path)) };
  },
  plan(wanted, unpacked) {
    const changes = unpacked.members.flatMap((member) => changesTo(wanted, member, unpacked));
    if (changes.length <= MOST_LISTED) return changes;
    const resource = `file ${unpacked.dest.path} on ${unpacked.host}`;
    return [
      {
        action: 'update',
        resource,
        field: 'content',
        to: shownSource(wanted),
        risk: 'safe',
        note: `${changes.length} changes within`,
      },
    ];
  },
  async apply(wanted, { actual }, ctx) {
    const host = await writeHost(ctx);
    if (actual.archive && actual.members.some((member) => isStale(wanted, member)))
      await unpackArchive(host, actual.archive, actual.dest.path);
    await setAttributes(host, wanted, actual);
    return actual;
  },
  result: (wanted, { dest, listed }) => ({
    dest: dest.path,
    state: 'directory',
    ...attributeResult(dest.stat, []),
    ...(wanted.list_files && { files: listed }),
  }),
});
