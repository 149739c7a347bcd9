// Just enough of gzipped ustar for stand-ins: regular files with short names.
import { gunzipSync, gzipSync } from 'node:zlib';

export interface Member {
  name: string;
  mode: number;
  /** Its bytes, one a character. */
  content: string;
}

const BLOCK = 512;
const inBlocks = (length: number): number => Math.ceil(length / BLOCK) * BLOCK;
const octal = (value: number, digits: number): string => `${value.toString(8).padStart(digits, '0')}\0`;

export function pack(members: Member[]): Buffer {
  const blocks = members.map(({ name, mode, content }) => {
    const member = Buffer.alloc(BLOCK + inBlocks(content.length));
    const numbers = [mode, 0, 0].map((value) => octal(value, 7)).join('') + octal(content.length, 11) + octal(0, 11);
    member.write(name);
    member.write(`${numbers}${' '.repeat(8)}0`, 100);
    member.write('ustar\x0000', 257);
    const checksum = member.reduce((sum, byte) => sum + byte, 0);
    member.write(octal(checksum, 6), 148);
    member.write(content, BLOCK, 'latin1');
    return member;
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]));
}

/** Private text files, by name. */
export function packTexts(files: Record<string, string>): Buffer {
  return pack(
    Object.entries(files).map(([name, text]) => ({ name, mode: 0o600, content: Buffer.from(text).toString('latin1') })),
  );
}

export function unpack(archive: Buffer, maxOutputLength: number): Member[] {
  const tar = gunzipSync(archive, { maxOutputLength });
  const members: Member[] = [];
  for (let at = 0; tar[at]; ) {
    const field = (start: number, length: number): string => tar.toString('latin1', at + start, at + start + length);
    const size = Number.parseInt(field(124, 12), 8) || 0;
    const name = field(0, 100).replace(/\0.*/s, '');
    if (field(156, 1) === '0')
      members.push({ name, mode: Number.parseInt(field(100, 8), 8), content: field(BLOCK, size) });
    at += BLOCK + inBlocks(size);
  }
  return members;
}
