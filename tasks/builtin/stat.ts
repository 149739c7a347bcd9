import * as z from 'zod';
import { readHost } from '../../lib/clients/host/index.ts';
import { flag, type Vars } from '../../lib/sdk/index.ts';
import { inspect } from './files/inspect.ts';
import { BSD_STAT_FORMAT, checksumAlgorithm, STAT_FORMAT, statFields } from './files/stat-fields.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { path } from './support/params.ts';

/** What the letters of `lsattr` stand for. */
const ATTRIBUTES: Record<string, string> = {
  ...{
    A: 'noatime',
    a: 'append',
    c: 'compressed',
    C: 'nocow',
    d: 'nodump',
    D: 'dirsync',
    e: 'extents',
    E: 'encrypted',
  },
  h: 'blocksize',
  i: 'immutable',
  I: 'indexed',
  j: 'journalled',
  N: 'inline',
  s: 'zero',
  S: 'synchronous',
  t: 'notail',
  T: 'blockroot',
  u: 'undelete',
  X: 'compressedraw',
  Z: 'compresseddirty',
};

const params = z.strictObject({
  path: path.describe('The path on the host.'),
  follow: flag.default(false).describe('Describes what a link leads to, in place of the link.'),
  get_checksum: flag.default(true).describe("Gives a file's checksum."),
  checksum_algorithm: checksumAlgorithm,
  get_mime: flag.default(true).describe('Gives its `mimetype` and `charset`, if the host has the `file` program.'),
  get_attributes: flag.default(true).describe('Gives its `attributes`, if the host has `lsattr`.'),
});

/** Each part prints one field, or nothing. */
function detailScript({
  get_checksum,
  checksum_algorithm: kind,
  get_mime,
  get_attributes,
}: z.output<typeof params>): string {
  const parts = [
    `if [ "$2" = -c ]; then stat -c '${STAT_FORMAT}' -- "$p"; else stat -f '${BSD_STAT_FORMAT}' -- "$p"; fi`,
    'for may in r w x; do [ -$may "$p" ] && printf $may; done',
    '[ ! -h "$p" ] || readlink -m -- "$p" || readlink -f -- "$p"',
    get_checksum && `[ -h "$p" ] || [ ! -f "$p" ] || { ${kind}sum || openssl dgst -${kind} -r; } < "$p"`,
    get_mime && 'file -b --mime-type --mime-encoding -- "$p"',
    get_attributes && 'lsattr -vd -- "$p"',
  ];
  return `{ ${parts.map((part) => part || ':').join("; printf '\\0'; ")}; :; } 2>/dev/null`;
}

function mimeFields(said: string): Vars {
  const [, mimetype = 'unknown', charset = 'unknown'] = /^(\S+); charset=(\S+)/.exec(said) ?? [];
  return { mimetype, charset };
}

function attributeFields(said: string): Vars {
  const [, version = null, letters = ''] = /^\s*(\d+)\s+(\S+)/.exec(said) ?? [];
  const flags = letters.replaceAll('-', '');
  return { version, attr_flags: flags, attributes: [...flags].flatMap((letter) => ATTRIBUTES[letter] ?? []) };
}

export default defineHarmlessAction({
  name: 'stat',
  summary: 'Says what is at a path on the host.',
  description: 'A dry run gives what is there now, without the changes that earlier tasks would make.',
  example: '- stat:\n    path: /var/run/reboot-required\n  register: flag\n- debug:\n    msg: "{{ flag.stat.exists }}"',
  returns: {
    stat:
      '`exists`, and if so `path`, its kind (`isdir`, `isreg`, `islnk`, `isblk`, `ischr`, `isfifo`, `issock`), `mode` and its bits ' +
      '(`rusr` to `xoth`, `isuid`, `isgid`), `uid`, `gid`, `pw_name`, `gr_name`, `size`, `inode`, `dev`, `nlink`, `atime`, `mtime`, ' +
      '`ctime`, `readable`, `writeable` and `executable`. A file that can be read has `checksum`, and a link `lnk_target` and `lnk_source`.',
  },
  params,
  aliases: {
    dest: 'path',
    name: 'path',
    checksum: 'checksum_algorithm',
    checksum_algo: 'checksum_algorithm',
    ...{
      mime: 'get_mime',
      mime_type: 'get_mime',
      'mime-type': 'get_mime',
      attr: 'get_attributes',
      attributes: 'get_attributes',
    },
  },
  affects: 'nothing',
  async run(wanted, ctx) {
    const found = await inspect(await readHost(ctx), wanted.path, {
      follow: wanted.follow,
      also: detailScript(wanted),
    });
    const isLink = found.stat?.kind === 'link';
    // A link that is left after following leads nowhere.
    if (!found.stat || (wanted.follow && isLink)) return { stat: { exists: false } };
    const [line = '', may = '', source, sum = '', mime = '', attributes = ''] = found.also
      .toString()
      .split('\0')
      .map((part) => part.replace(/\n$/, ''));
    return {
      stat: {
        exists: true,
        path: found.named,
        ...statFields(line),
        readable: may.includes('r'),
        writeable: may.includes('w'),
        executable: may.includes('x'),
        ...(isLink && { lnk_target: found.linkTarget, lnk_source: source }),
        ...(sum && { checksum: sum.split(' ')[0] }),
        ...(wanted.get_mime && mimeFields(mime)),
        ...(wanted.get_attributes && attributeFields(attributes)),
      },
    };
  },
});
