const BLOCK = 512;

function entry(name: string, content: Buffer): Buffer {
  const header = Buffer.alloc(BLOCK);
  const octal = (value: number, at: number, digits: number): number =>
    header.write(value.toString(8).padStart(digits, '0'), at);
  header.write(name);
  octal(0o600, 100, 7);
  octal(content.length, 124, 11);
  // The checksum counts its own field as spaces. The 0 after it means a plain file.
  header.write('        0', 148);
  const checksum = header.reduce((sum, byte) => sum + byte);
  octal(checksum, 148, 7);
  return Buffer.concat([header, content], BLOCK * (Math.ceil(content.length / BLOCK) + 1));
}

/** A tar archive of files with short names. */
export function tar(files: Record<string, string>): Buffer {
  const entries = Object.entries(files).map(([name, content]) => entry(name, Buffer.from(content)));
  return Buffer.concat([...entries, Buffer.alloc(2 * BLOCK)]);
}
