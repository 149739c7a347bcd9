import { createHash } from 'node:crypto';
import { createReadStream, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import pLimit from 'p-limit';
import * as z from 'zod';
import { type HostReader, readHost } from '../../lib/clients/host/index.ts';
import { pythonJson } from '../../lib/common/python-json.ts';
import { defineTask, flag, IchorError, NotYet, type ReadContext } from '../../lib/sdk/index.ts';
import { inspect } from './files/inspect.ts';
import { modeSchema } from './files/mode.ts';
import {
  applyPlacement,
  MAX_DIFF_BYTES,
  observeEntry,
  observeFile,
  PLACEMENT_RETURNS,
  type Placement,
  placementId,
  placementParams,
  placementResult,
  planPlacement,
  type Source,
  sourceOf,
} from './files/placement.ts';
import { data, given, path, text } from './support/params.ts';

const params = z
  .strictObject({
    src: path.optional().describe("A file or folder, sought in `files/`. A folder's `/` means its contents alone."),
    content: z
      .union([text, data], 'it must be text, a list or a mapping')
      .optional()
      .describe('The text to write instead. A list or a mapping is written as JSON.'),
    ...placementParams,
    directory_mode: modeSchema().optional().describe('The permissions of folders that are made.'),
    remote_src: flag.default(false).describe('`src` is a file on the host, not on the controller.'),
    decrypt: flag.default(true).describe('Whether a Vault file is decrypted.'),
  })
  .refine(({ src, content }) => given(src, content) === 1, 'give either src or content')
  .refine(({ src, mode }) => src !== undefined || mode !== 'preserve', 'mode: preserve needs src');

type Params = z.output<typeof params>;

async function localSource(file: string, decrypt: boolean, ctx: ReadContext): Promise<Source> {
  const stat = statSync(file);
  if (!stat.isFile()) throw new IchorError(`${file} is not a regular file`);
  const mode = stat.mode & 0o7777;
  const hash = createHash('sha1');
  let first = true;
  for await (const chunk of createReadStream(file, { signal: ctx.signal })) {
    if (first && decrypt && chunk.toString('latin1', 0, 15) === '$ANSIBLE_VAULT;') {
      return { ...sourceOf(Buffer.from(ctx.readText(file)), mode), secret: true };
    }
    first = false;
    hash.update(chunk);
  }
  if (stat.size <= MAX_DIFF_BYTES) return sourceOf(readFileSync(file), mode);
  return { localPath: file, checksum: hash.digest('hex'), size: stat.size, mode };
}

async function remoteSource(host: HostReader, src: string): Promise<Source> {
  const { path: remotePath, stat, checksum } = await inspect(host, src, { follow: true, checksum: true });
  if (!stat) throw new NotYet(`there is no ${src} on ${host.name}`);
  if (checksum === undefined) throw new IchorError(`remote_src with a ${stat.kind} is not supported: ${src}`);
  const bytes = stat.size <= MAX_DIFF_BYTES ? await host.readFile(remotePath) : undefined;
  return { remotePath, bytes, checksum, size: stat.size, mode: stat.mode };
}

/** A folder and all in it, parents first, as paths within it. Links are followed. */
function treeOf(root: string, within = '', above: readonly string[] = []): string[] {
  const here = join(root, within);
  if (!statSync(here).isDirectory()) return [within];
  const real = realpathSync(here);
  if (above.includes(real)) throw new IchorError(`${here} is a link to a folder that holds it`);
  const names = readdirSync(here).sort();
  return [within, ...names.flatMap((name) => treeOf(root, join(within, name), [...above, real]))];
}

async function observeTree(host: HostReader, wanted: Params, root: string, ctx: ReadContext): Promise<Placement> {
  const { path: dest } = await inspect(host, wanted.dest);
  const contentsOnly = wanted.src?.endsWith('/');
  const top = contentsOnly ? dest : posix.join(dest, basename(root));
  const observe = async (within: string): Promise<Placement['entries'][number]> => {
    const file = join(root, within);
    const source = statSync(file).isDirectory() ? undefined : await localSource(file, wanted.decrypt, ctx);
    // A folder that merely receives the contents, such as /etc, keeps its owner.
    const receives = contentsOnly && within === '';
    return { ...(await observeEntry(host, wanted, posix.join(top, within), source)), receives };
  };
  const limit = pLimit(8);
  const entries = await Promise.all(treeOf(root).map((within) => limit(observe, within)));
  return { host: host.name, dest, entries };
}

export default defineTask<Params, Placement, string | undefined>({
  name: 'copy',
  summary: 'A file on the host with the content of a local file, or with a given text.',
  description: 'The file is replaced in one step, so no reader sees half of it. `ichor destroy` leaves it in place.',
  example: '- copy:\n    content: "Managed by ichor\\n"\n    dest: /etc/motd\n    mode: "0644"\n  become: true',
  returns: PLACEMENT_RETURNS,
  params,
  exactNumbers: true,
  id: placementId,
  async observe(wanted, ctx) {
    const { src, content } = wanted;
    const host = await readHost(ctx);
    if (src === undefined) {
      return observeFile(
        ctx,
        wanted,
        sourceOf(Buffer.from(typeof content === 'string' ? content : pythonJson(content))),
      );
    }
    if (wanted.remote_src) return observeFile(ctx, wanted, await remoteSource(host, src), posix.basename(src));
    const found = ctx.findFile(src, 'files');
    if (statSync(found).isDirectory()) return observeTree(host, wanted, found, ctx);
    return observeFile(ctx, wanted, await localSource(found, wanted.decrypt, ctx), basename(found));
  },
  plan: planPlacement,
  apply: applyPlacement,
  result: placementResult,
});
