import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { writeAtomically } from '../common/atomic-file.ts';
import { errorCode, IchorError } from '../common/errors.ts';

export const FORMAT_FILE = 'format.json';
const VERSION = 1;

const formatSchema = z.object({ version: z.int(), cluster: z.string(), recipients: z.array(z.string()).default([]) });

/** The folder's age recipients, after checking that this ichor can read it and that it is this cluster's. */
export function readRecipients(directory: string, cluster: string): string[] {
  const path = join(directory, FORMAT_FILE);
  let format: z.output<typeof formatSchema>;
  try {
    format = formatSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch (cause) {
    if (errorCode(cause) === 'ENOENT') return [];
    throw new IchorError(`cannot read ${path}`, { hint: 'Check its permissions, or restore it from a backup.', cause });
  }
  if (format.version > VERSION) {
    throw new IchorError(`${directory} has format version ${format.version}, and this ichor reads ${VERSION}`, {
      hint: 'Upgrade ichor.',
    });
  }
  if (format.cluster !== cluster) {
    throw new IchorError(`${directory} holds the secrets of the cluster ${format.cluster}, not ${cluster}`, {
      hint: 'Check cluster_name and --secrets-dir.',
    });
  }
  return format.recipients;
}

export async function writeFormat(directory: string, cluster: string, recipients: readonly string[]): Promise<void> {
  const committed = recipients.length > 0 ? ['!*/', '!*.age', '!.gitignore', `!${FORMAT_FILE}`] : [];
  await writeAtomically(join(directory, '.gitignore'), `${['*', ...committed].join('\n')}\n`);
  const format = { version: VERSION, cluster, ...(recipients.length > 0 && { recipients }) };
  await writeAtomically(join(directory, FORMAT_FILE), `${JSON.stringify(format, null, 2)}\n`);
}
