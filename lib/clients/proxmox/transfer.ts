import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../../common/errors.ts';
import { IchorError } from '../../sdk/index.ts';
import { type Checksum, download, shownUrl } from '../http/index.ts';
import type { ProxmoxReader, ProxmoxWriter } from './client.ts';
import { version } from './cluster.ts';
import { ProxmoxTaskError } from './errors.ts';
import { missingPrivileges, requirePrivileges } from './privileges.ts';
import { listVolumes, requireStorage, type Storage } from './storage.ts';
import type { TaskOptions } from './tasks.ts';
import { apiPath, looseText, type Params } from './wire.ts';

const TRANSFER_MS = 2 * 3_600_000;
/** Behind a firewall that drops its packets, the node's wget would try twenty times, for two minutes each. */
const UNANSWERED = /^(.*failed: Connection timed out)\.\nRetrying/m;

interface Destination {
  node: string;
  storage: string;
  content: 'iso' | 'import';
}

interface Transfer extends Destination {
  /** Letters, digits and `._-` alone: Proxmox silently changes anything else. */
  filename: string;
  source: ({ url: string } | { path: string }) & { checksum?: Checksum };
}

/** Checks what can be known about a transfer without making it. */
export async function checkDestination(pve: ProxmoxReader, { node, storage, content }: Destination): Promise<Storage> {
  const release = content === 'import' ? await version(pve) : undefined;
  if (release?.major === 8 && release.minor < 4) {
    throw new IchorError(`Proxmox VE ${release.text} cannot download disk images`, {
      hint: 'Upgrade it to 8.4 or later.',
    });
  }
  const found = await requireStorage(pve, node, storage, content);
  await requirePrivileges(pve, `/storage/${storage}`, ['Datastore.AllocateTemplate'], 'put a file there');
  return found;
}

/** Proxmox reads these in this order. */
function checksumParams(sum: Checksum | undefined): Params {
  return { 'checksum-algorithm': sum?.algorithm, checksum: sum?.value };
}

async function mayDownload(pve: ProxmoxReader, node: string): Promise<boolean> {
  if ((await missingPrivileges(pve, '/', ['Sys.Audit', 'Sys.Modify'])).length === 0) return true;
  return (await missingPrivileges(pve, `/nodes/${node}`, ['Sys.AccessNetwork'])).length === 0;
}

const taskList = z.array(z.object({ upid: z.string(), id: looseText.optional() }));

/** Waits for a download of this file that an interrupted run left running. Gives whether that brought the file. */
async function awaitEarlierDownload(pve: ProxmoxWriter, transfer: Transfer, options: TaskOptions): Promise<boolean> {
  const { node, storage, content, filename } = transfer;
  const active = await pve.get(apiPath`/nodes/${node}/tasks`, taskList, { source: 'active', typefilter: 'download' });
  const earlier = active.find(({ id, upid }) => id === filename && upid.endsWith(`:${pve.identity}:`));
  if (!earlier) return false;
  await pve.awaitTask(earlier.upid, options);
  // A task does not say which storage it fills.
  const volumes = await listVolumes(pve, node, storage, content);
  return volumes.some(({ volid }) => volid.endsWith(`/${filename}`));
}

/** Has the node fetch the URL itself. Gives the reason if it could not. */
async function downloadOnNode(pve: ProxmoxWriter, transfer: Transfer, url: string): Promise<string | undefined> {
  const { node, storage, content, filename, source } = transfer;
  if (!(await mayDownload(pve, node))) return `${pve.identity} lacks Sys.AccessNetwork`;
  const options = { what: `downloading ${filename}`, timeoutMs: TRANSFER_MS, followLog: true, hopeless: UNANSWERED };
  try {
    // With a checksum, asking again verifies the file and fetches nothing.
    if ((await awaitEarlierDownload(pve, transfer, options)) && !source.checksum) return undefined;
    await pve.runTask(
      'POST',
      apiPath`/nodes/${node}/storage/${storage}/download-url`,
      { content, filename, url, ...checksumParams(source.checksum) },
      options,
    );
    return undefined;
  } catch (error) {
    if (!(error instanceof ProxmoxTaskError)) throw error;
    // The download of an earlier, interrupted run ended meanwhile.
    if (error.reason.startsWith('refusing to override')) return undefined;
    if (/^(download failed|stopped$)/.test(error.reason)) return error.log.at(-1) ?? error.reason;
    if (!error.reason.startsWith('checksum mismatch')) throw error;
    throw new IchorError(`${shownUrl(url)} was not stored: ${error.reason}`, {
      hint: 'Check that the checksum belongs to this URL.',
    });
  }
}

async function verifyFile(path: string, { algorithm, value }: Checksum): Promise<void> {
  const hash = createHash(algorithm);
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  const actual = hash.digest('hex');
  if (actual === value) return;
  throw new IchorError(`checksum mismatch: ${path} has ${algorithm} ${actual}, not ${value}`, {
    hint: 'Check that the checksum belongs to this file. Nothing was uploaded.',
  });
}

function upload(pve: ProxmoxWriter, transfer: Transfer, path: string): Promise<void> {
  const { node, storage, content, filename, source } = transfer;
  return pve.runTask(
    'POST',
    apiPath`/nodes/${node}/storage/${storage}/upload`,
    { content, ...checksumParams(source.checksum) },
    { what: `storing ${filename}`, timeoutMs: TRANSFER_MS, file: { path, name: filename } },
  );
}

/** Gets a file onto a storage. The node fetches a URL if it can; otherwise it is fetched here and uploaded. */
export async function putOnStorage(pve: ProxmoxWriter, transfer: Transfer): Promise<void> {
  const { ctx } = pve;
  const { node, filename, source } = transfer;
  if ('path' in source) {
    // Proxmox checks it too, but only once the whole file has been sent.
    if (source.checksum) await verifyFile(source.path, source.checksum);
    return upload(pve, transfer, source.path);
  }
  const obstacle = await downloadOnNode(pve, transfer, source.url);
  if (obstacle === undefined) return;
  const path = join(await ctx.tempDirectory(), filename);
  await download(ctx, source.url, path, source.checksum).catch((error: unknown) => {
    ctx.signal.throwIfAborted();
    throw new IchorError(`neither node ${node} (${obstacle}) nor ichor could fetch ${filename}: ${messageOf(error)}`, {
      hint:
        (error instanceof IchorError && error.hint) || 'Check the URL, or fetch the file yourself and give its path.',
      cause: error,
    });
  });
  await upload(pve, transfer, path).finally(() => rm(path, { force: true }));
}
