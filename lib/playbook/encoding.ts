import { isUtf8 } from 'node:buffer';
import { IchorError } from '../common/errors.ts';

/** The byte order of UTF-16 text, from its mark or else from the zero beside its first ASCII character. */
function utf16Order(bytes: Buffer): 'le' | 'be' | undefined {
  const [first, second] = bytes;
  if (second === undefined || bytes.length % 2 === 1) return undefined;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'le';
  return (first === 0xfe && second === 0xff) || (first === 0 && second !== 0) ? 'be' : undefined;
}

function lineOfFirstBadByte(bytes: Buffer): number {
  const lines = bytes.toString('latin1').split('\n');
  return lines.findIndex((line) => !isUtf8(Buffer.from(line, 'latin1'))) + 1;
}

/** Decodes UTF-8 or UTF-16 and drops any byte order mark. Older encodings cannot be told apart, so none is guessed. */
export function decodeText(bytes: Buffer, file: string): string {
  const order = utf16Order(bytes);
  if (order === undefined && !isUtf8(bytes) && !bytes.includes(0)) {
    throw new IchorError(`${file} is not UTF-8: it seems to be in an older encoding such as Latin-1 or Windows-1252`, {
      hint: 'Save it as UTF-8.',
      position: { file, line: lineOfFirstBadByte(bytes) },
    });
  }
  const text = (order === 'be' ? Buffer.from(bytes).swap16() : bytes).toString(order ? 'utf16le' : 'utf8');
  if (text.includes('\0')) {
    throw new IchorError(`${file} holds NUL bytes: it is binary, or in an encoding such as UTF-32`, {
      hint: 'Save it as UTF-8 text.',
    });
  }
  return text.replace(/^\uFEFF/, '');
}
