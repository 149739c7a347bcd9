import { posix } from 'node:path';
import { z } from 'zod';
import type { HostReader } from '../../lib/clients/host/index.ts';
import { expandedPath, readHost, sh } from '../../lib/clients/host/index.ts';
import type { Vars } from '../../lib/sdk/index.ts';
import { flag, HandOver, numeric } from '../../lib/sdk/index.ts';
import { linesWithEnds } from './files/edit.ts';
import { applyMode, modeSchema } from './files/mode.ts';
import type { StatFields } from './files/stat-fields.ts';
import { checksumAlgorithm, STAT_FORMAT, statFields } from './files/stat-fields.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { commaList, compiled, matches, matchesGlob, pattern, text } from './support/params.ts';

/** A number with a unit. A negative one means "at most". */
function amount(units: Record<string, number>): z.ZodType<number> {
  return text.transform((written, check) => {
    const [, count, unit = ''] = /^(-?\d+)([a-z])?$/.exec(written.toLowerCase()) ?? [];
    const value = Number(count) * (unit === '' ? 1 : (units[unit] ?? Number.NaN));
    if (Number.isNaN(value))
      check.addIssue({
        code: 'custom',
        message: `write a whole number, perhaps with one of ${Object.keys(units).join(', ')}`,
      });
    return value;
  });
}

const params = z.strictObject({
  paths: commaList.describe('The folders to look in.'),
  patterns: commaList.default([]).describe('Names to find, such as `*.list`. Default: all.'),
  excludes: commaList.default([]).describe('Names to leave out.'),
  use_regex: flag.default(false).describe('Those are regular expressions, which must match at the start of a name.'),
  file_type: z.enum(['file', 'directory', 'link', 'any']).default('file').describe('The kind to find.'),
  recurse: flag.default(false).describe('Look in the folders within, too.'),
  depth: numeric(z.int().min(0)).optional().describe('The most levels to go down.'),
  hidden: flag.default(false).describe('Also find names that start with a dot.'),
  follow: flag.default(false).describe('Go into links to folders.'),
  age: amount({ s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 })
    .optional()
    .describe('At least so old, as in `2d`. `-2d` means at most.'),
  age_stamp: z.enum(['atime', 'ctime', 'mtime']).default('mtime').describe('The time that counts.'),
  size: amount({ b: 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 })
    .optional()
    .describe('At least so large, as in `10m`. `-10m` means at most.'),
  mode: modeSchema().optional().describe('Only what has these permissions.'),
  exact_mode: flag.default(true).describe('With false, any one of them will do.'),
  contains: pattern.optional().describe('Only files with a line that starts with a match.'),
  read_whole_file: flag.default(false).describe('`contains` may match anywhere.'),
  get_checksum: flag.default(false).describe("Gives each file's checksum."),
  checksum_algorithm: checksumAlgorithm,
  limit: numeric(z.int().min(1)).optional().describe('The most to find, the shallowest first.'),
});

type Params = z.output<typeof params>;
type Found = StatFields & { path: string };

const KIND_FIELDS = { file: 'isreg', directory: 'isdir', link: 'islnk' } as const;
const LONG = { timeoutMs: 3_600_000 };

const reaches = (value: number, bound = 0): boolean => (bound >= 0 ? value >= bound : value <= -bound);

function fits(wanted: Params, found: Found, now: number): boolean {
  const name = posix.basename(found.path);
  const isNamed = (written: string): boolean =>
    wanted.use_regex ? matches(compiled(written, '', 'match'), name) : matchesGlob(written, name);
  const [bits, mode] = [Number.parseInt(found.mode, 8), wanted.mode && applyMode(wanted.mode, 0, false, 0)];
  return (
    (wanted.hidden || !name.startsWith('.')) &&
    (wanted.file_type === 'any' || found[KIND_FIELDS[wanted.file_type]]) &&
    (wanted.patterns.length === 0 || wanted.patterns.some(isNamed)) &&
    !wanted.excludes.some(isNamed) &&
    (wanted.age === undefined || reaches(Math.max(0, now - found[wanted.age_stamp]), wanted.age)) &&
    (!found.isreg || reaches(found.size, wanted.size)) &&
    (!mode || (wanted.exact_mode ? bits === mode : (bits & mode) !== 0))
  );
}

async function holdsText(
  host: HostReader,
  { contains, read_whole_file, file_type }: Params,
  { path }: Found,
): Promise<boolean> {
  if (contains === undefined || file_type !== 'file') return true;
  const content = String(await host.readFile(path));
  const expression = compiled(contains, '', read_whole_file ? undefined : 'match');
  return (read_whole_file ? [content] : linesWithEnds(content)).some((part) => matches(expression, part));
}

/** All that is in a folder, shallowest first, with the host's time. Undefined if it is no folder. */
async function listFolder(
  host: HostReader,
  { recurse, depth, follow }: Params,
  folder: string,
): Promise<{ now: number; all: Found[]; unread: string } | undefined> {
  const levels = recurse ? (depth ? ['-maxdepth', String(depth)] : []) : ['-maxdepth', '1'];
  const find = sh`find ${follow ? '-L' : '-H'} "$p" -mindepth 1 ${levels} -exec stat --printf ${`${STAT_FORMAT}\\0%n\\0`} {} +`;
  const script = `p=${expandedPath(folder)}; [ -d "$p" ] || exit 0; case $p in -*) p=./$p; esac; date +%s; printf '\\0'; ${find}`;
  const { stdout, stderr } = await host.run(script, LONG);
  if (stdout === '') return undefined;
  const [now, ...fields] = stdout.split('\0').slice(0, -1);
  const all = fields.flatMap((line, index) =>
    index % 2 === 0 ? { path: fields[index + 1] ?? '', ...statFields(line) } : [],
  );
  if (all.length === 0 && /unrecognized option|illegal option/.test(stderr))
    throw new HandOver(`find needs GNU stat on ${host.name}`, 'find');
  return {
    now: Number(now),
    all: all.sort((a, b) => a.path.split('/').length - b.path.split('/').length),
    unread: stderr.trim(),
  };
}

export default defineHarmlessAction({
  name: 'find',
  summary: 'Lists the files on the host that meet all the conditions.',
  description: 'A dry run gives what is there now, without the changes that earlier tasks would make.',
  example: '- find:\n    paths: /etc/apt/sources.list.d\n    patterns: "*enterprise*"\n  register: lists',
  returns: {
    files: 'Each with its `path`, and the fields that `stat` gives of its kind, owners, size and times.',
    matched: 'How many.',
    examined: 'How many were looked at.',
    skipped_paths: 'Why a folder could not be read, by its path.',
  },
  params,
  aliases: {
    name: 'paths',
    path: 'paths',
    pattern: 'patterns',
    exclude: 'excludes',
    checksum: 'checksum_algorithm',
    checksum_algo: 'checksum_algorithm',
  },
  affects: 'nothing',
  async run(wanted, ctx) {
    const host = await readHost(ctx);
    const [files, skipped]: [Found[], Vars] = [[], {}];
    let examined = 0;
    for (const folder of wanted.paths) {
      const {
        now = 0,
        all = [],
        unread = `'${folder}' is not a directory`,
      } = (await listFolder(host, wanted, folder)) ?? {};
      if (unread !== '') skipped[folder] = unread;
      examined += all.length;
      for (const found of all) {
        if (files.length !== wanted.limit && fits(wanted, found, now) && (await holdsText(host, wanted, found)))
          files.push(found);
      }
    }
    for (const found of wanted.get_checksum ? files.filter(({ isreg }) => isreg) : []) {
      [found.checksum] = (
        await host.output(`read ${found.path}`, sh`${`${wanted.checksum_algorithm}sum`} < ${found.path}`, LONG)
      ).split(' ');
    }
    for (const [folder, why] of Object.entries(skipped))
      ctx.warn(`find passed over some or all of ${folder} on ${host.name}: ${why}`);
    const msg =
      Object.keys(skipped).length > 0 ? 'Not all paths examined, check warnings for details' : 'All paths examined';
    return {
      files,
      matched: files.length,
      examined,
      skipped_paths: skipped,
      msg: files.length === wanted.limit ? 'Limit of matches reached' : msg,
    };
  },
});
