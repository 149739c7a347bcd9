import { createHash } from 'node:crypto';
import { fail } from './errors.ts';

/** Of a whole configuration file, whichever part of it is read. */
export function digestOver(entries: readonly object[]): string {
  const lines = entries.flatMap((entry) => Object.entries(entry).sort()).map((pair) => `${JSON.stringify(pair)}\n`);
  return createHash('sha1').update(lines.join('')).digest('hex');
}

export function requireSame(entries: readonly object[], digest: string | undefined): void {
  if (digest && digest !== digestOver(entries)) {
    fail('detected modified configuration - file changed by other user? Try again.');
  }
}

export function withDigest<Entry extends object>(entries: readonly Entry[]): (Entry & { digest: string })[] {
  const digest = digestOver(entries);
  return entries.map((entry) => ({ ...entry, digest }));
}
