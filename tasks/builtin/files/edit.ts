// What the tasks that edit a text file share. Each gives only the edit, as a pure function.

import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import type { z } from 'zod';
import { readHost, writeHost } from '../../../lib/clients/host/index.ts';
import type { Vars, Work, WriteContext } from '../../../lib/sdk/index.ts';
import {
  type Change,
  type Definition,
  defineTask,
  IchorError,
  NotYet,
  type ReadContext,
  UNKNOWN,
  withFields,
} from '../../../lib/sdk/index.ts';
import { path } from '../support/params.ts';
import type { Attributes } from './attributes.ts';
import { fileId, MODE_HELP, ownerParams, wantedMode } from './attributes.ts';
import type { Stat } from './inspect.ts';
import { inspect, sha1 } from './inspect.ts';
import { modeSchema } from './mode.ts';
import { applyPlacement, asText, type Placement, placementParams, planPlacement, sourceOf } from './placement.ts';
import { plannedFiles } from './planned.ts';

export const editParams = {
  path: path.describe('The file on the host. A link is followed.'),
  mode: modeSchema().optional().describe(MODE_HELP),
  ...ownerParams,
  backup: placementParams.backup,
  validate: placementParams.validate,
};

export type EditParams = z.output<z.ZodObject<typeof editParams>>;

export interface Edit {
  text: string;
  /** What Ansible says of it. */
  msg: string;
  fields?: Vars;
}

export interface EditedFile extends Placement {
  edit: Edit;
}

export interface Editor {
  /** What a missing file means: it is made, it needs no edit, or the task fails. */
  ifMissing: 'create' | 'ignore' | 'fail';
  edit(text: string, exists: boolean): Edit;
}

const MAX_BYTES = 64 * 2 ** 20;
const NO_SUCH_FILE = 257;

/** Lines with their ends. */
export const linesWithEnds = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

const asPlacement = (params: EditParams): Parameters<typeof planPlacement>[0] => ({
  ...params,
  dest: params.path,
  force: true,
  follow: true,
});

/** Bytes that are not UTF-8 are kept as they are, each as one character. So are the line ends of Windows. */
function edited(content: Buffer, edit: (text: string) => Edit): Edit & { bytes: Buffer } {
  const encoding = isUtf8(content) ? 'utf8' : 'latin1';
  const before = content.toString(encoding);
  const isWindows = before.includes('\r\n') && !/(?<!\r)\n/.test(before);
  const made = edit(isWindows ? before.replaceAll('\r\n', '\n') : before);
  if (
    encoding === 'latin1' &&
    [...new Set(made.text.match(/[^\0-\x7f]/gu))].some((character) => !before.includes(character))
  ) {
    throw new IchorError('the file is not UTF-8, so only ASCII can be added to it', {
      hint: 'Convert the file, or give encoding.',
    });
  }
  return { ...made, bytes: Buffer.from(isWindows ? made.text.replace(/\r?\n/g, '\r\n') : made.text, encoding) };
}

/** `written` is what has just been put there. An edit need not settle, so it is not made again on its own result. */
export async function observeEdit(
  ctx: ReadContext,
  params: EditParams,
  editor: Editor,
  written?: EditedFile,
): Promise<EditedFile> {
  const [host, files] = [await readHost(ctx), await plannedFiles(ctx)];
  const found = await inspect(host, params.path, {
    follow: true,
    also: `[ ! -f "$p" ] || head -c ${MAX_BYTES + 1} -- "$p"`,
  });
  const where = `${found.path} on ${host.name}`;
  if (found.stat && found.stat.kind !== 'file')
    throw withFields(new IchorError(`${where} is a ${found.stat.kind}, not a file`), { rc: 256 });
  if (found.also.length > MAX_BYTES) throw new IchorError(`${where} is too large to edit: more than 64 MiB`);

  const planned = files.at(found);
  const content = planned ? (planned.content ?? undefined) : found.stat && found.also;
  if (!content && editor.ifMissing === 'fail') {
    throw withFields(
      new NotYet(`${where} does not exist`, { hint: 'Make it first, or set create: true if the task has it.' }),
      { rc: NO_SUCH_FILE },
    );
  }
  const { bytes, ...edit } = edited(content ?? Buffer.alloc(0), (text) => editor.edit(text, content !== undefined));
  const nothing = { host: host.name, dest: found.path, entries: [], edit };
  if (!content && (editor.ifMissing === 'ignore' || bytes.length === 0)) return nothing;

  const checksum = content && sha1(content);
  const source = sourceOf(content && checksum === written?.entries[0]?.source?.checksum ? content : bytes);
  files.note(found, source.bytes, { ...planned, ...params });
  const stat = content && (found.stat ?? statOfPlanned(where, planned, params, found.umask));
  const entry = { ...found, stat, checksum, source, before: asText(content) };
  return {
    ...nothing,
    entries: [entry],
    missingFolder: stat ? undefined : posix.dirname(found.path),
    edit: written?.edit ?? edit,
  };
}

/** Of a file that an earlier task would have made, only what that task says is known. */
function statOfPlanned(where: string, made: Attributes = {}, wanted: Attributes, umask: number): Stat {
  if ((['owner', 'group'] as const).some((field) => wanted[field] !== undefined && made[field] === undefined)) {
    throw new NotYet(`${where} is yet to be made, so its owners are not known`);
  }
  const mode = wantedMode(made, 'file', umask) ?? 0o666 & ~umask;
  return {
    kind: 'file',
    mode,
    owner: made.owner ?? '',
    group: made.group ?? '',
    uid: -1,
    gid: -1,
    size: 0,
    identity: '',
    modified: 0,
  };
}

export const planEdit = (params: EditParams, file: EditedFile): Change[] => planPlacement(asPlacement(params), file);

/** Gives the path of the backup, if it made one. */
export async function applyEdit(
  params: EditParams,
  work: Work<EditedFile>,
  ctx: WriteContext,
): Promise<string | undefined> {
  const { missingFolder } = work.actual;
  // Unlike those that `copy` makes, these folders do not get the file's owners.
  if (missingFolder) await (await writeHost(ctx)).output(`make ${missingFolder}`, ['mkdir', '-p', '--', missingFolder]);
  return applyPlacement(asPlacement(params), { ...work, actual: { ...work.actual, missingFolder: undefined } }, ctx);
}

interface Applied {
  file: EditedFile;
  changes: readonly Change[];
  backup?: string;
}

export function defineEdit<Params extends EditParams>(
  spec: Pick<Definition, 'name' | 'summary' | 'description' | 'example' | 'returns' | 'aliases'> & {
    params: z.ZodType<Params>;
    editor(params: Params): Editor;
    /** The field of the result that names the backup. */
    backupField?: string;
  },
): Definition {
  const { editor, backupField = 'backup_file', ...described } = spec;
  return defineTask<Params, EditedFile, Applied>({
    ...described,
    returns: { msg: 'What was done.', [backupField]: 'With `backup`, where the old file was kept.', ...spec.returns },
    aliases: { dest: 'path', destfile: 'path', name: 'path', ...spec.aliases },
    exactNumbers: true,
    accumulates: true,
    id: (params, ctx) => fileId(params.path, ctx),
    observe: (params, ctx, applied) => observeEdit(ctx, params, editor(params), applied?.file),
    plan: planEdit,
    apply: async (params, work, ctx) => ({
      file: work.actual,
      changes: work.changes,
      backup: await applyEdit(params, work, ctx),
    }),
    result(params, { edit }, unapplied, applied) {
      const changes = applied?.changes ?? unapplied;
      const owned =
        changes.some(({ field = 'content' }) => field !== 'content') && 'ownership, perms or SE linux context changed';
      const backup = params.backup && unapplied.some(({ field }) => field === 'content') ? UNKNOWN : applied?.backup;
      return {
        ...edit.fields,
        msg: [edit.msg, owned].filter(Boolean).join(' and '),
        ...(backup && { [backupField]: backup }),
      };
    },
  });
}
