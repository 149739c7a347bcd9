import { createHash } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { fail } from '../api/errors.ts';

export const CHECKSUM_ALGORITHMS = ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'];
const HEAD_BYTES = 1 << 20;

/** What each kind of compressed file starts with. The zstd program unpacks xz and gzip as well. */
export const COMPRESSIONS: Record<string, RegExp> = {
  gz: /^1f8b/,
  bz2: /^425a68/,
  lzo: /^894c5a4f/,
  zst: /^(28b52ffd|fd377a58|1f8b)/,
};

/** A file as it streams past: its size, its checksums and its first bytes. */
export class ReceivedFile {
  size = 0;
  wasUnpacked = false;
  private readonly start: Uint8Array[] = [];
  private readonly hashes = CHECKSUM_ALGORITHMS.map((name) => [name, createHash(name)] as const);

  add(chunk: Uint8Array): this {
    if (this.size < HEAD_BYTES) this.start.push(chunk);
    for (const [, hash] of this.hashes) hash.update(chunk);
    this.size += chunk.length;
    return this;
  }

  head(): Buffer {
    return Buffer.concat(this.start);
  }

  checksums(): Record<string, string> {
    return Object.fromEntries(this.hashes.map(([name, hash]) => [name, hash.copy().digest('hex')]));
  }

  /**
   * Only a small gzip file is really unpacked. Any other keeps its bytes and gains one, so that, as on a real node, the
   * download's checksum does not fit what is stored.
   */
  unpacked(compression: string): ReceivedFile {
    const head = this.head();
    if (!COMPRESSIONS[compression]?.test(head.toString('hex', 0, 4))) fail('decompression failed: exit code 1');
    if (compression === 'gz' && head.length === this.size) return new ReceivedFile().add(gunzipSync(head));
    this.wasUnpacked = true;
    return this.add(Buffer.alloc(1));
  }
}
