import * as z from 'zod';
import { type HostReader, readHost, sh } from '../../lib/clients/host/index.ts';
import { flag, type Vars } from '../../lib/sdk/index.ts';
import { type Inspection, inspect, type Stat } from './files/inspect.ts';
import { showMode } from './files/mode.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { path } from './support/params.ts';

const MODE_BITS = ['xoth', 'woth', 'roth', 'xgrp', 'wgrp', 'rgrp', 'xusr', 'wusr', 'rusr', undefined, 'isgid', 'isuid'];

const notGiven = (what: string): z.ZodType<boolean> =>
  flag
    .refine((wanted) => !wanted, `ichor does not give ${what}`)
    .default(false)
    .describe('Only false is accepted.');

const params = z.strictObject({
  path: path.describe('The path on the host.'),
  follow: flag.default(false).describe('Describes what a link leads to, in place of the link.'),
  get_checksum: flag.default(true).describe("Gives a file's checksum."),
  checksum_algorithm: z
    .enum(['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'])
    .default('sha1')
    .describe('Its kind.'),
  get_mime: notGiven('MIME types'),
  get_attributes: notGiven("a file's attributes"),
});

function described({ kind, mode, uid, gid, owner, group, size, modified }: Stat): Vars {
  const bits = MODE_BITS.flatMap((name, bit) => (name ? [[name, (mode & (1 << bit)) !== 0]] : []));
  const kinds = { isdir: kind === 'directory', isreg: kind === 'file', islnk: kind === 'link' };
  const owners = { uid, gid, pw_name: owner, gr_name: group };
  return { ...kinds, ...owners, mode: showMode(mode), size, mtime: modified, ...Object.fromEntries(bits) };
}

/** What the user may do with it, and where it leads if it is a link. */
async function reach(host: HostReader, { path: found, stat, linkTarget }: Inspection): Promise<Vars> {
  const script = sh`for may in r w x; do [ -$may ${found} ] && printf $may; done; printf :; readlink -f -- ${found}; :`;
  const [, may = '', source = ''] = /^(\w*):(.*?)\n?$/s.exec(await host.output(`look at ${found}`, script)) ?? [];
  const access = { readable: may.includes('r'), writeable: may.includes('w'), executable: may.includes('x') };
  return stat?.kind === 'link' ? { ...access, lnk_target: linkTarget, lnk_source: source } : access;
}

async function checksumOf(host: HostReader, file: string, algorithm: string): Promise<string | undefined> {
  const script = sh`{ ${`${algorithm}sum`} 2>/dev/null || openssl dgst ${`-${algorithm}`} -r; } < ${file}`;
  return (await host.output(`read ${file}`, script, { timeoutMs: 3_600_000 })).split(' ')[0];
}

export default defineHarmlessAction({
  name: 'stat',
  summary: 'Says what is at a path on the host.',
  description: 'A dry run gives what is there now, without the changes that earlier tasks would make.',
  example: '- stat:\n    path: /var/run/reboot-required\n  register: flag\n- debug:\n    msg: "{{ flag.stat.exists }}"',
  returns: {
    stat:
      '`exists`, and if so `path`, `isdir`, `isreg`, `islnk`, `mode` and its bits (`rusr` to `xoth`, `isuid`, `isgid`), ' +
      '`uid`, `gid`, `pw_name`, `gr_name`, `size`, `mtime` in whole seconds, `readable`, `writeable` and `executable`. ' +
      'A file that can be read has `checksum`, and a link `lnk_target` and `lnk_source`.',
  },
  params,
  aliases: { dest: 'path', name: 'path', checksum: 'checksum_algorithm', checksum_algo: 'checksum_algorithm' },
  affects: 'nothing',
  async run({ path: written, follow, get_checksum, checksum_algorithm }, ctx) {
    const host = await readHost(ctx);
    const named = await inspect(host, written);
    const follows = follow && named.stat?.kind === 'link';
    const found = follows ? await inspect(host, named.path, { follow, literal: true }) : named;
    // A link that is left after following leads nowhere.
    if (!found.stat || (follows && found.stat.kind === 'link')) return { stat: { exists: false } };
    const stat: Vars = { exists: true, path: named.path, ...described(found.stat), ...(await reach(host, found)) };
    if (get_checksum && stat.isreg && stat.readable)
      stat.checksum = await checksumOf(host, found.path, checksum_algorithm);
    return { stat };
  },
});
