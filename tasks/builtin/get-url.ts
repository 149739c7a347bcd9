import { posix } from 'node:path';
import { z } from 'zod';
import type { HostReader } from '../../lib/clients/host/index.ts';
import { readHost, writeHost } from '../../lib/clients/host/index.ts';
import { shownUrl } from '../../lib/clients/http/index.ts';
import type { Change, ReadContext } from '../../lib/sdk/index.ts';
import { defineTask, flag, IchorError, UNKNOWN, withFields } from '../../lib/sdk/index.ts';
import {
  ATTRIBUTE_RETURNS,
  attributeChanges,
  attributeResult,
  attributeScript,
  creation,
  fileId,
  MODE_HELP,
  ownerParams,
  wantedMode,
} from './files/attributes.ts';
import type { Inspection } from './files/inspect.ts';
import { inspect } from './files/inspect.ts';
import { modeSchema } from './files/mode.ts';
import { backupPath, PLACEMENT_RETURNS, placementParams } from './files/placement.ts';
import { linesOf } from './support/command.ts';
import { address, type Download, downloadParams, downloadScript, scratchScript, TRANSFER } from './support/download.ts';
import { path, text } from './support/params.ts';

const checksum = text.transform((written, check) => {
  if (written === '') return undefined;
  const [, algorithm = '', rest = ''] = /^(md5|sha(?:1|224|256|384|512)):\s*(.+)$/s.exec(written.trim()) ?? [];
  if (address.safeParse(rest).success) return { algorithm, url: rest };
  if (/^[\da-f]+$/i.test(rest)) return { algorithm, digest: rest.toLowerCase() };
  check.addIssue({ code: 'custom', message: 'write it as sha256:DIGEST or sha256:URL' });
  return z.NEVER;
});

const params = z.strictObject({
  url: address.describe('What to download.'),
  dest: path.describe("The file on the host. In a folder, it gets the server's name for it."),
  checksum: checksum
    .optional()
    .describe('`sha256:DIGEST`, or `sha256:URL` of a list of them. A file that has it is not downloaded.'),
  force: flag.default(false).describe('Download it to compare, even if the server says that the file here is newer.'),
  mode: modeSchema().optional().describe(MODE_HELP),
  ...ownerParams,
  backup: placementParams.backup,
  tmp_dest: path.optional().describe('The folder that it is downloaded to first. Default: `/var/tmp`.'),
  ...downloadParams,
});

type Params = z.output<typeof params>;

interface Answer {
  status: number;
  /** The server's name for the file. */
  name: string;
  sha1: string;
  /** By the algorithm of `checksum`. */
  digest: string;
  /** The folder on the host that holds it, if it is kept. */
  folder: string;
}

interface Target {
  host: string;
  found: Inspection;
  isDue: boolean;
  expected?: string;
  answer?: Answer;
  backup?: string;
}

const digestScript = (algorithm: string, file: string): string => `${algorithm}sum < ${file} | cut -d ' ' -f 1`;

function nameIn(heads: string, url: string): string {
  const last = heads.split(/^ *HTTP\/.*/m).at(-1) ?? '';
  const [, quoted, bare] = /^ *content-disposition:.*\bfilename=(?:"([^"]+)"|([^\s;]+))/im.exec(last) ?? [];
  const reached = [...heads.matchAll(/^ *location: *(\S+)/gim)].reduce(
    (from, [, to = '']) => new URL(to, from),
    new URL(url),
  );
  const name = posix.basename(quoted ?? bare ?? reached.pathname.replace(/\/$/, '/index.html'));
  return /^\.*$/.test(name) ? 'index.html' : name;
}

async function succeeded(host: HostReader, { url }: Download, script: string): Promise<string> {
  const { exitCode, stdout, stderr } = await host.run(script, TRANSFER);
  if (exitCode === 0) return stdout;
  const fields = { url: shownUrl(url), status_code: Number(/HTTP Error (\d+)/.exec(stderr)?.[1] ?? -1) };
  throw withFields(new IchorError(`cannot download ${shownUrl(url)} on ${host.name}: ${stderr.trim()}`), fields);
}

async function download(host: HostReader, wanted: Params, expected: string | undefined, keep = false): Promise<Answer> {
  const digests = ['sha1', wanted.checksum?.algorithm ?? 'sha1'].map((algorithm) =>
    digestScript(algorithm, '"$d/file"'),
  );
  const report = `echo "$status"; ${digests.join('; ')}; echo "$d"; cat "$d/heads"${keep ? '; trap - EXIT' : ''}`;
  const output = await succeeded(host, wanted, scratchScript(wanted.tmp_dest) + downloadScript(wanted) + report);
  const [status, sha1 = '', digest = '', folder = '', ...heads] = output.split('\n');
  const answer = { status: Number(status || 200), sha1, digest, folder, name: nameIn(heads.join('\n'), wanted.url) };
  if (expected === undefined || digest === expected) return answer;
  if (keep) await host.run(['rm', '-rf', '--', folder]);
  throw new IchorError(`the checksum of ${shownUrl(wanted.url)} is ${digest}, not ${expected}`, {
    hint: 'Nothing was replaced.',
  });
}

async function expectedDigest(host: HostReader, wanted: Params): Promise<string | undefined> {
  const { url, digest } = wanted.checksum ?? {};
  if (url === undefined) return digest;
  const list = { ...wanted, url };
  const lines = linesOf(await succeeded(host, list, `${scratchScript()}${downloadScript(list)}cat "$d/file"`)).map(
    (line) => line.trim().split(/\s+\*?(?:\.\/)?/),
  );
  const name = posix.basename(new URL(wanted.url).pathname);
  const [found] =
    (lines.length === 1 && lines[0]?.length === 1 ? lines[0] : lines.find(([, file]) => file === name)) ?? [];
  if (found === undefined) throw new IchorError(`${shownUrl(url)} has no checksum for ${name}`);
  return found.toLowerCase();
}

async function observe(wanted: Params, ctx: ReadContext, applied?: Target): Promise<Target> {
  const host = await readHost(ctx);
  const also = wanted.checksum && `[ ! -f "$p" ] || ${digestScript(wanted.checksum.algorithm, '"$p"')}`;
  const look = (file: string): Promise<Inspection> =>
    inspect(host, file, { follow: true, checksum: true, also, literal: file !== wanted.dest });
  let found = await look(applied?.found.path ?? wanted.dest);
  if (applied) return { ...applied, found, isDue: applied.isDue && found.checksum !== applied.answer?.sha1 };

  const expected = await expectedDigest(host, wanted);
  const seen = { host: host.name, expected };
  if (found.stat?.kind === 'directory') {
    const answer = await download(host, wanted, expected);
    found = await look(posix.join(found.path, answer.name));
    return { ...seen, found, answer, isDue: found.checksum !== answer.sha1 };
  }
  if (!found.stat || expected !== undefined)
    return { ...seen, found, isDue: found.also.toString().trim() !== expected };
  const since = !wanted.force && { 'If-Modified-Since': new Date(found.stat.modified * 1000).toUTCString() };
  const answer = await download(host, { ...wanted, headers: { ...since, ...wanted.headers } }, expected);
  return { ...seen, found, answer, isDue: answer.status !== 304 && found.checksum !== answer.sha1 };
}

export default defineTask<Params, Target, Target>({
  name: 'get_url',
  summary: 'A file on the host with what a URL gives.',
  description:
    'The host downloads it, with curl or wget. A file that is there is compared by `checksum`, or else by asking the server, ' +
    'which a dry run does too. For a missing file a dry run does not try the URL.',
  example:
    '- get_url:\n    url: https://example.com/tool-1.2.3\n    dest: /usr/local/bin/tool\n    checksum: sha256:https://example.com/SHA256SUMS\n    mode: "0755"',
  returns: {
    dest: 'The path on the host.',
    status_code: "The server's status, if it was asked.",
    checksum_src: 'The SHA-1 of what it gave.',
    backup_file: PLACEMENT_RETURNS.backup_file,
    ...ATTRIBUTE_RETURNS,
  },
  params,
  aliases: { username: 'url_username', password: 'url_password' },
  secretParams: ['url_password', 'headers.Authorization'],
  accumulates: true,
  id: ({ dest }, ctx) => fileId(dest, ctx),
  observe,
  plan(wanted, { host, found: { path: file, stat, umask }, isDue }) {
    const [resource, url] = [`file ${file} on ${host}`, shownUrl(wanted.url)];
    if (!stat) return [creation(resource, { content: url }, wanted, wantedMode(wanted, 'file', umask))];
    const content: Change[] = isDue ? [{ action: 'update', resource, field: 'content', to: url, risk: 'safe' }] : [];
    return [...content, ...attributeChanges(resource, wanted, stat, umask)];
  },
  async apply(wanted, { actual }, ctx) {
    const host = await writeHost(ctx);
    const { path: file, stat, umask } = actual.found;
    const mode = wantedMode(wanted, stat ?? 'file', umask);
    if (!actual.isDue) {
      await host.output(`change ${file}`, attributeScript(file, wanted, mode));
      return actual;
    }
    const answer = await download(host, wanted, actual.expected, true);
    const backup = wanted.backup && stat ? backupPath(file) : undefined;
    await host
      .copy(`${answer.folder}/file`, file, { owner: wanted.owner, group: wanted.group, mode, backup })
      .finally(() => host.run(['rm', '-rf', '--', answer.folder]));
    return { ...actual, answer, backup };
  },
  result: ({ url }, { found, answer, backup }, unapplied) => ({
    url: shownUrl(url),
    dest: found.path,
    state: 'file',
    msg: answer
      ? answer.status === 304
        ? 'HTTP Error 304: Not Modified'
        : `OK (${found.stat?.size ?? 'unknown'} bytes)`
      : 'file already exists',
    checksum_src: answer && answer.status !== 304 ? answer.sha1 : null,
    ...(answer && { status_code: answer.status }),
    ...(!answer && unapplied.length > 0 && { status_code: UNKNOWN, checksum_src: UNKNOWN, msg: UNKNOWN }),
    ...(backup && { backup_file: backup }),
    ...attributeResult(found.stat, unapplied),
  }),
});
