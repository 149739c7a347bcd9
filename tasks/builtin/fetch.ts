import { createHash } from 'node:crypto';
import { chmodSync, createReadStream, mkdirSync, statSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import { PassThrough } from 'node:stream';
import { z } from 'zod';
import { readHost, writeHost } from '../../lib/clients/host/index.ts';
import { streamAtomically } from '../../lib/common/atomic-file.ts';
import { expandHome } from '../../lib/common/home.ts';
import type { ReadContext } from '../../lib/sdk/index.ts';
import { defineTask, flag, IchorError, NotYet } from '../../lib/sdk/index.ts';
import { creation } from './files/attributes.ts';
import type { Inspection } from './files/inspect.ts';
import { briefly, inspect } from './files/inspect.ts';
import { path } from './support/params.ts';

const params = z.strictObject({
  src: path.describe('The file on the host.'),
  dest: path.describe("A folder on the controller. The file goes under the host's name in it, with its whole path."),
  flat: flag.default(false).describe('`dest` is the file itself, or with a final `/` its folder.'),
  fail_on_missing: flag.default(true).describe('With false, a missing file is passed over.'),
  validate_checksum: flag
    .default(true)
    .describe('Accepted for Ansible playbooks: a transfer that is cut short always fails.'),
});

type Params = z.output<typeof params>;

interface Fetched {
  found: Inspection;
  dest: string;
  /** The SHA-1 of the controller's file. */
  local?: string;
}

async function localChecksum(file: string): Promise<string | undefined> {
  const stat = statSync(file, { throwIfNoEntry: false });
  if (stat?.isDirectory())
    throw new IchorError(`${file} is a folder`, { hint: 'End dest with a / to put the file in it.' });
  return stat && sha1Of(createReadStream(file));
}

async function sha1Of(content: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha1');
  for await (const chunk of content) hash.update(chunk);
  return hash.digest('hex');
}

async function destOf({ dest, flat }: Params, source: string, ctx: ReadContext): Promise<string> {
  const base = resolve(String(await ctx.vars.get('playbook_dir')), expandHome(dest));
  // From the root, so that no `..` in what the host says can lead out of `dest`.
  const within = posix.join('/', source);
  if (!flat) return join(base, ctx.host, within);
  return dest.endsWith('/') ? join(base, posix.basename(within)) : base;
}

export default defineTask<Params, Fetched, Fetched>({
  name: 'fetch',
  summary: 'A file on the controller with the content of one on the host.',
  description: 'A new file is no more readable than the one on the host.',
  example:
    '- fetch:\n    src: /etc/pve/pve-root-ca.pem\n    dest: certificates/{{ inventory_hostname }}.pem\n    flat: true',
  returns: {
    dest: 'The path on the controller.',
    file: 'The path on the host.',
    checksum: 'The SHA-1 of its content.',
  },
  params,
  accumulates: true,
  // Hosts that fetch to one file take turns.
  id: ({ src, dest, flat }, ctx) => `file ${flat ? dest : posix.join(dest, ctx.host, src)} on the controller`,
  async observe(wanted, ctx, fetched) {
    // A log has grown since.
    if (fetched) return fetched;
    const host = await readHost(ctx);
    const found = await inspect(host, wanted.src, { follow: true, checksum: true });
    if (found.checksum === undefined && wanted.fail_on_missing) {
      if (found.stat) throw new IchorError(`${found.path} on ${host.name} is a ${found.stat.kind}, not a file`);
      throw new NotYet(`there is no ${found.path} on ${host.name}`, {
        hint: 'To pass over it, set fail_on_missing: false.',
      });
    }
    const dest = await destOf(wanted, found.named, ctx);
    return { found, dest, local: await localChecksum(dest) };
  },
  plan(_params, { found: { checksum }, dest, local }) {
    if (checksum === undefined || checksum === local) return [];
    const [resource, to] = [`file ${dest} on the controller`, briefly(checksum)];
    return [
      local
        ? { action: 'update', resource, field: 'content', from: briefly(local), to, risk: 'safe' }
        : creation(resource, { content: to }, {}, undefined),
    ];
  },
  async apply(_params, { actual: { found, dest, local } }, ctx) {
    const host = await writeHost(ctx);
    const content = new PassThrough();
    // A failure reaches the write through the stream, which then leaves the old file as it was.
    host.download(found.path, content).then(
      () => content.end(),
      (error: Error) => content.destroy(error),
    );
    mkdirSync(dirname(dest), { recursive: true });
    const mode = local ? statSync(dest).mode & 0o777 : ((found.stat?.mode ?? 0) & 0o755) | 0o600;
    await streamAtomically(dest, content, ctx.signal);
    chmodSync(dest, mode);
    const checksum = await localChecksum(dest);
    return { found: { ...found, checksum }, dest, local: checksum };
  },
  result: (_params, { found: { named, checksum }, dest }) =>
    checksum === undefined
      ? { file: named, msg: 'the remote file does not exist, not transferring, ignored' }
      : { file: named, dest, checksum, remote_checksum: checksum },
});
