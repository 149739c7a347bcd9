// What `copy` and `template` share: bringing files on the host to a given content.
import { isUtf8 } from 'node:buffer';
import { createHash, randomInt } from 'node:crypto';
import { posix } from 'node:path';
import * as z from 'zod';
import { type HostReader, type HostWriter, quote, readHost, writeHost } from '../../../lib/clients/host/index.ts';
import { splitWords } from '../../../lib/clients/ssh/words.ts';
import {
  type Change,
  flag,
  IchorError,
  type ReadContext,
  UNKNOWN,
  type Vars,
  type Work,
  type WriteContext,
} from '../../../lib/sdk/index.ts';
import { path } from '../support/params.ts';
import {
  ATTRIBUTE_RETURNS,
  type Attributes,
  attributeChanges,
  attributeResult,
  attributeScript,
  creation,
  fileId,
  folderScript,
  MODE_HELP,
  ownerParams,
  wantedMode,
} from './attributes.ts';
import { briefly, type Inspection, inspect, sha1 } from './inspect.ts';
import { type Mode, modeSchema } from './mode.ts';
import { plannedFiles } from './planned.ts';

export const placementParams = {
  dest: path.describe(
    'The path on the host. If it is a folder or ends in `/`, the file goes inside under its own name.',
  ),
  mode: modeSchema('preserve').optional().describe(`${MODE_HELP} \`preserve\` takes those of \`src\`.`),
  ...ownerParams,
  force: flag.default(true).describe('With false, a file that exists is left as it is.'),
  backup: flag.default(false).describe('Keep the old file beside the new, with the time in its name.'),
  follow: flag.default(false).describe('Write to what a link at `dest` points to, instead of replacing the link.'),
  validate: z
    .string()
    .includes('%s', { message: 'it must hold %s, which stands for the new file' })
    .optional()
    .describe("A command that must accept the new file, `%s`, before it takes the old one's place."),
};

export const PLACEMENT_RETURNS = {
  dest: 'The path on the host.',
  checksum: 'The SHA-1 of its content.',
  backup_file: 'With `backup`, where the old file was kept.',
  ...ATTRIBUTE_RETURNS,
};

type Params = z.output<z.ZodObject<typeof placementParams>> & { src?: string; directory_mode?: Mode };

/** Larger files are compared by checksum alone. */
export const MAX_DIFF_BYTES = 256 * 1024;

export interface Source {
  checksum: string;
  size: number;
  /** For `mode: preserve`. */
  mode?: number;
  /** The content, if it is small or made here. Else it is read from one of the paths. */
  bytes?: Buffer;
  /** It was decrypted, so no diff is shown. */
  secret?: boolean;
  localPath?: string;
  remotePath?: string;
}

/** A file that is wanted, or with no source a folder, beside what is there now. */
interface Entry extends Inspection {
  source?: Source;
  /** The present text, where a diff can be shown. */
  before?: string;
  /** A folder that, if it exists, is left as it is. */
  receives?: boolean;
}

export interface Placement {
  host: string;
  /** The file, or the folder that a tree goes into. */
  dest: string;
  entries: Entry[];
  /** A folder to make first. */
  missingFolder?: string;
}

export function sourceOf(bytes: Buffer, mode?: number): Source {
  return { bytes, checksum: sha1(bytes), size: bytes.length, mode };
}

export function placementId({ dest, src = '' }: Params, ctx: ReadContext): string {
  return fileId(dest.endsWith('/') ? dest + posix.basename(src) : dest, ctx);
}

export function asText(bytes: Buffer | undefined): string | undefined {
  return bytes && bytes.length <= MAX_DIFF_BYTES && !bytes.includes(0) && isUtf8(bytes) ? bytes.toString() : undefined;
}

/** Looks at a path that needs no expanding, where a file with this source or else a folder is wanted. */
export async function observeEntry(
  host: HostReader,
  params: Params,
  at: string,
  source?: Source,
  seen?: Inspection,
): Promise<Entry> {
  const checksum = source !== undefined && params.force;
  const found = seen ?? (await inspect(host, at, { literal: true, follow: params.follow || !source, checksum }));
  const { stat } = found;
  if (stat && !(source ? ['file', 'link'] : ['directory']).includes(stat.kind)) {
    throw new IchorError(`${at} on ${host.name} is a ${stat.kind}, where a ${source ? 'file' : 'directory'} should go`);
  }
  const differs = checksum && stat?.kind === 'file' && found.checksum !== source.checksum;
  const showable = differs && stat.size <= MAX_DIFF_BYTES && asText(source.bytes) !== undefined;
  return { ...found, source, before: showable ? asText(await host.readFile(found.path)) : undefined };
}

/** Looks at the place of one file. `name` is what it is called if `dest` is a folder. */
export async function observeFile(ctx: ReadContext, params: Params, source: Source, name?: string): Promise<Placement> {
  const [host, planned] = [await readHost(ctx), await plannedFiles(ctx)];
  const seen = await inspect(host, params.dest, { checksum: params.force });
  const { path: dest, stat } = seen;
  const reached = stat?.kind === 'link' ? (await inspect(host, params.dest, { follow: true })).stat : stat;
  const inside = params.dest.endsWith('/') || reached?.kind === 'directory';
  if (inside && name === undefined) {
    throw new IchorError(`${params.dest} is a folder`, { hint: 'With content, dest must name the file.' });
  }
  const entry = await observeEntry(
    host,
    params,
    inside ? posix.join(dest, name ?? '') : dest,
    source,
    inside || stat?.kind === 'link' ? undefined : seen,
  );
  planned.note(entry, entry.stat && !params.force ? undefined : source.bytes, attributesFor(params, source));
  return { host: host.name, dest: entry.path, entries: [entry], missingFolder: inside && !stat ? dest : undefined };
}

function attributesFor(params: Params, source: Source | undefined): Attributes {
  const { owner, group, mode, directory_mode } = params;
  if (!source) return { owner, group, mode: directory_mode };
  return { owner, group, mode: mode === 'preserve' ? source.mode : mode };
}

/** A diff reaches JSON output and saved plans, so there is none for what looks like a secret. */
function isPrivate({ source, stat, before = '', umask }: Entry, wanted: Attributes): boolean {
  const modes = [stat?.mode, wantedMode(wanted, stat ?? 'file', umask)];
  if (source?.secret || modes.some((mode) => mode !== undefined && (mode & 0o044) === 0)) return true;
  return [before, source?.bytes ?? ''].some((content) => content.includes('PRIVATE KEY-----'));
}

function planEntry(params: Params, host: string, entry: Entry): Change[] {
  const { stat, source, umask, before } = entry;
  const resource = `file ${entry.path} on ${host}`;
  const wanted = attributesFor(params, source);
  if (!source) {
    // As in Ansible, directory_mode is for the folders that are made.
    if (stat) return entry.receives ? [] : attributeChanges(resource, { ...wanted, mode: undefined }, stat, umask);
    return [creation(resource, { state: 'directory' }, wanted, wantedMode(wanted, 'directory', umask))];
  }
  const after = isPrivate(entry, wanted) ? undefined : asText(source.bytes);
  if (!stat) {
    const change = creation(resource, { content: briefly(source.checksum) }, wanted, wantedMode(wanted, 'file', umask));
    return [{ ...change, ...(after !== undefined && { diff: { before: '', after } }) }];
  }
  if (!params.force) return [];
  const attributes = stat.kind === 'file' ? attributeChanges(resource, wanted, stat, umask) : [];
  if (entry.checksum === source.checksum) return attributes;
  const from = stat.kind === 'link' ? `a link to ${entry.linkTarget}` : briefly(entry.checksum);
  const diff = before !== undefined && after !== undefined && { diff: { before, after } };
  const to = briefly(source.checksum);
  return [{ action: 'update', resource, field: 'content', from, to, risk: 'safe', ...diff }, ...attributes];
}

export function planPlacement(params: Params, { host, entries }: Placement): Change[] {
  return entries.flatMap((entry) => planEntry(params, host, entry));
}

/** A file may be edited twice in a second, so the number is not a process's, as it is in Ansible. */
export function backupPath(file: string): string {
  return `${file}.${randomInt(1e6)}.${new Date().toISOString().slice(0, 19).replace('T', '@')}~`;
}

/** Gives the path of the backup, if it made one. */
async function write(host: HostWriter, params: Params, entry: Entry, source: Source): Promise<string | undefined> {
  const wanted = attributesFor(params, source);
  const words = splitWords(params.validate ?? '').map((word) => word.split('%s').map(quote).join('"$1"'));
  const backup = params.backup && entry.stat ? backupPath(entry.path) : undefined;
  const mode = wantedMode(wanted, entry.stat?.kind === 'file' ? entry.stat : 'file', entry.umask);
  const options = { ...wanted, mode, backup, validate: words.join(' ') };
  if (source.bytes) await host.writeFile(entry.path, source.bytes, options);
  else if (source.localPath) await host.upload(source.localPath, entry.path, options);
  else await host.copy(source.remotePath ?? '', entry.path, options);
  return backup;
}

/** Gives the path of the last backup, which no later observation could tell from an older one. */
export async function applyPlacement(
  params: Params,
  work: Work<Placement>,
  ctx: WriteContext,
): Promise<string | undefined> {
  const host = await writeHost(ctx);
  const { entries, missingFolder } = work.actual;
  const makeFolder = (folder: string, umask: number): Promise<string> =>
    host.output(`make ${folder}`, folderScript(folder, attributesFor(params, undefined), umask));
  let backup: string | undefined;
  for (const entry of entries) {
    const { stat, source, umask } = entry;
    const resource = `file ${entry.path} on ${work.actual.host}`;
    if (!work.changes.some((change) => change.resource === resource)) continue;
    if (missingFolder !== undefined) await makeFolder(missingFolder, umask);
    if (source && entry.checksum !== source.checksum) backup = (await write(host, params, entry, source)) ?? backup;
    else if (!stat) await makeFolder(entry.path, umask);
    else {
      const wanted = attributesFor(params, source);
      const script = attributeScript(entry.path, wanted, source && wantedMode(wanted, stat, umask));
      await host.output(`change ${entry.path}`, script);
    }
  }
  return backup;
}

export function placementResult(
  params: Params,
  { dest, entries }: Placement,
  unapplied: readonly Change[],
  madeBackup?: string,
): Vars {
  const [first] = entries;
  if (!first?.source) return { dest };
  const { source, stat } = first;
  const untouched = stat !== undefined && !params.force;
  const replacing = params.backup && unapplied.some(({ field }) => field === 'content');
  const backup = replacing ? UNKNOWN : madeBackup;
  return {
    dest,
    path: dest,
    state: 'file',
    ...(source.remotePath && { src: source.remotePath }),
    ...(!untouched && source.bytes && { md5sum: createHash('md5').update(source.bytes).digest('hex') }),
    ...attributeResult(stat, unapplied),
    ...(!untouched && { checksum: source.checksum, size: source.size }),
    ...(backup && { backup_file: backup }),
  };
}
