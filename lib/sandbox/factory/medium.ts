import { gunzipSync } from 'node:zlib';
import * as z from 'zod';
import type { Medium } from '../types.ts';
import { CONTAINERS, type ImageFormat } from './containers.ts';

const MARKER = 'ichor sandbox image, not bootable: ';

export const mediumSchema: z.ZodType<Medium> = z.discriminatedUnion('os', [
  z.strictObject({
    os: z.literal('talos'),
    form: z.enum(['iso', 'disk']),
    version: z.string(),
    schematic: z.string(),
    platform: z.string().default('metal'),
    secureBoot: z.boolean().default(false),
  }),
  z.strictObject({ os: z.literal('linux'), form: z.literal('disk'), agent: z.boolean() }),
]);

/** A small file of the given format that says what it stands for. */
export function imageOf(medium: Medium, format: ImageFormat): Buffer {
  const sectors = Buffer.alloc(4096);
  // The first sector stays empty, so that no tool takes the text for a partition table.
  sectors.write(`${MARKER}${JSON.stringify(medium)}\n`, 512);
  return CONTAINERS[format](sectors);
}

/** Reads what `imageOf` wrote, in any of its formats. Any other file gives undefined. */
export function mediumOf(bytes: Uint8Array): Medium | undefined {
  try {
    const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    const plain = file.readUInt16BE(0) === 0x1f8b ? gunzipSync(file, { maxOutputLength: 1 << 20 }) : file;
    const start = plain.indexOf(MARKER);
    if (start < 0) return undefined;
    return mediumSchema.parse(JSON.parse(plain.toString('utf8', start + MARKER.length, plain.indexOf('\n', start))));
  } catch {
    return undefined;
  }
}
