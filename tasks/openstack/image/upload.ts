import { createHash, type Hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { describeImage, publishSchematic } from '../../../lib/clients/factory/index.ts';
import { openDownload, publishedChecksum, shownUrl, withProgress } from '../../../lib/clients/http/index.ts';
import { images, itemPath, type OpenStackWriter } from '../../../lib/clients/openstack/index.ts';
import { messageOf } from '../../../lib/common/errors.ts';
import { IchorError, NotYet, type ReadContext } from '../../../lib/sdk/index.ts';
import { formatOf, type ImageParams, imageName } from './params.ts';

/** On an image until its content has been checked, since Glance may take half an upload for a whole one. */
export const UNFINISHED = 'ichor:unfinished';

const STORING_MS = 30 * 60_000;

export type Source = { url: string; path?: never } | { path: string; url?: never };

export async function sourceOf(params: ImageParams, ctx: ReadContext): Promise<Source> {
  const { talos, url, file = '' } = params;
  if (talos) return { url: (await describeImage(ctx, talos)).url(formatOf(params) === 'raw' ? 'raw.gz' : 'qcow2') };
  return url ? { url } : { path: ctx.findFile(file) };
}

export const shownSource = ({ url, path }: Source): string => (url === undefined ? path : shownUrl(url));

async function* hashing(chunks: AsyncIterable<Buffer>, hash: Hash): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
}

/** Streams the source into the image, and gives the hashes of what was read and of what was sent. */
async function transfer(os: OpenStackWriter, id: string, source: Source, algorithm: string): Promise<[string, string]> {
  const { ctx } = os;
  const shown = shownSource(source);
  const [read, sent] = [createHash(algorithm), createHash('sha512')];
  const { body, size } =
    source.url === undefined ? { body: createReadStream(source.path), size: 0 } : await openDownload(ctx, source.url);
  const packed = Readable.from(hashing(withProgress(ctx, `uploading ${shown.split('/').at(-1)}`, body, size), read));
  const plain = shown.endsWith('.gz') ? pipeline(packed, createGunzip(), () => {}) : packed;
  let unreadable: unknown;
  plain.once('error', (error) => {
    unreadable = error;
  });
  try {
    await os.upload('image', itemPath(images, id, 'file'), Readable.from(hashing(plain, sent)), STORING_MS);
  } catch (error) {
    if (ctx.signal.aborted || !unreadable || (unreadable as Error).name === 'AbortError') throw error;
    throw new IchorError(`${shown} could not be read to its end: ${messageOf(unreadable)}`, { hint: 'Run again.' });
  } finally {
    body.on('error', () => {}).destroy();
  }
  return [read.digest('hex'), sent.digest('hex')];
}

async function fill(os: OpenStackWriter, id: string, params: ImageParams, source: Source): Promise<void> {
  const { ctx } = os;
  const { checksum_url: list, url } = params;
  const checksum = list && url ? await publishedChecksum(ctx, list, url) : params.checksum;
  const [read, sent] = await transfer(os, id, source, checksum?.algorithm ?? 'sha256');
  if (checksum && read !== checksum.value) {
    const found = `${shownSource(source)} has ${checksum.algorithm} ${read}`;
    throw new IchorError(`checksum mismatch: ${found}, not ${checksum.value}`, {
      hint: 'Check that the checksum belongs to this file. The image was thrown away.',
    });
  }
  const isStored = async (): Promise<void> => {
    const image = await os.show(images, id);
    if (image?.status === 'saving') throw new NotYet('Glance is still storing it');
    if (image?.status === 'active' && (image.os_hash_algo !== 'sha512' || image.os_hash_value === sent)) return;
    throw new IchorError(`Glance did not store image ${imageName(params)} as it was sent`, { hint: 'Run again.' });
  };
  await ctx.waitFor(`image ${imageName(params)}`, isStored, { timeoutMs: STORING_MS });
}

export async function uploadImage(os: OpenStackWriter, params: ImageParams, source: Source): Promise<void> {
  if (params.talos) await publishSchematic(os.ctx, params.talos);
  const id = await os.create(images, {
    ...params.properties,
    name: imageName(params),
    disk_format: formatOf(params),
    container_format: 'bare',
    visibility: 'private',
    tags: [(await os.ctx.cluster()).mark, UNFINISHED],
  });
  try {
    await fill(os, id, params, source);
  } catch (error) {
    // If this fails too, the next run finds the tag.
    await os.delete(images, id).catch(() => {});
    throw error;
  }
  await os.send('image', 'DELETE', itemPath(images, id, 'tags', UNFINISHED));
}
