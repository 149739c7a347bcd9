// Wraps a few kilobytes in just enough of each format for real tools to recognise and unpack it.
import { gzipSync } from 'node:zlib';

function littleEndian(value: number, length = 4): Buffer {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntLE(value, 0, length);
  return bytes;
}

/** Every gzip stream ends in the CRC-32 of its content and its length. */
const crc32 = (bytes: Buffer): Buffer => gzipSync(bytes).subarray(-8, -4);
const withCrc = (bytes: Buffer): Buffer => Buffer.concat([bytes, crc32(bytes)]);
const padded = (bytes: Buffer): Buffer => Buffer.concat([bytes], Math.ceil(bytes.length / 4) * 4);
const varint = (value: number): number[] => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)]);

/** One block with one uncompressed LZMA2 chunk. */
function xz(data: Buffer): Buffer {
  const flags = Buffer.from([0, 1]);
  const size = data.length - 1;
  const block = Buffer.concat([
    withCrc(Buffer.from([2, 0, 0x21, 1, 0, 0, 0, 0])),
    Buffer.from([1, size >> 8, size & 255]),
    data,
    Buffer.from([0]),
  ]);
  const index = withCrc(padded(Buffer.from([0, 1, ...varint(block.length + 4), ...varint(data.length)])));
  const footer = Buffer.concat([littleEndian(index.length / 4 - 1), flags]);
  const magic = Buffer.from('fd377a585a00', 'hex');
  const end = Buffer.from('YZ');
  return Buffer.concat([magic, withCrc(flags), padded(block), crc32(data), index, crc32(footer), footer, end]);
}

/** One frame with one raw block. */
function zstd(data: Buffer): Buffer {
  const header = Buffer.concat([Buffer.from('28b52ffda0', 'hex'), littleEndian(data.length)]);
  return Buffer.concat([header, littleEndian((data.length << 3) | 1, 3), data]);
}

function iso(data: Buffer): Buffer {
  const descriptors = Buffer.alloc(18 * 2048);
  descriptors.write('\x01CD001\x01', 16 * 2048, 'latin1');
  descriptors.write('\xffCD001\x01', 17 * 2048, 'latin1');
  return Buffer.concat([descriptors, data]);
}

/** Version 2, with a cluster each for the header, the two reference tables, the two address tables and the data. */
function qcow2(data: Buffer): Buffer {
  const cluster = 4096;
  const [references, counts, level1, level2, content] = [1, 2, 3, 4, 5];
  const file = Buffer.alloc(6 * cluster);
  const point = (at: number, target: number, flags = 0n) => file.writeBigUInt64BE(BigInt(target * cluster) | flags, at);
  const usedOnce = 1n << 63n;
  file.write('514649fb00000002', 'hex');
  file.writeUInt32BE(Math.log2(cluster), 20);
  file.writeBigUInt64BE(BigInt(cluster), 24);
  file.writeUInt32BE(1, 36);
  point(40, level1);
  point(48, references);
  file.writeUInt32BE(1, 56);
  point(references * cluster, counts);
  for (let index = 0; index <= content; index++) file.writeUInt16BE(1, counts * cluster + 2 * index);
  point(level1 * cluster, level2, usedOnce);
  point(level2 * cluster, content, usedOnce);
  data.copy(file, content * cluster);
  return file;
}

export const CONTAINERS = {
  iso,
  qcow2,
  raw: (data: Buffer): Buffer => data,
  'raw.gz': (data: Buffer): Buffer => gzipSync(data),
  'raw.xz': xz,
  'raw.zst': zstd,
};

export type ImageFormat = keyof typeof CONTAINERS;
