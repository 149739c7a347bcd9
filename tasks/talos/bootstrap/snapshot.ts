import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { IchorError } from '../../../lib/engine/contract/index.ts';

const CHECKSUM_BYTES = 32;

/** etcd ends a snapshot with the SHA-256 of the rest. Talos would only find a bad one after the old data was wiped. */
export async function checkSnapshot(path: string): Promise<void> {
  const file = await stat(path);
  const end = file.size - CHECKSUM_BYTES;
  if (file.isFile() && end > 0) {
    const hash = createHash('sha256');
    await pipeline(createReadStream(path, { end: end - 1 }), hash);
    if (hash.digest().equals(await buffer(createReadStream(path, { start: end })))) return;
  }
  throw new IchorError(`${path} is not a whole etcd snapshot`, {
    hint: 'Give a file that etcd-snapshot or "talosctl etcd snapshot" wrote. Nothing was wiped.',
  });
}
