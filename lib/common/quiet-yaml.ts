import { parse } from 'yaml';
import { withUnixLineEnds } from './line-ends.ts';

/** For files that hold keys, which the parser's errors and warnings would quote. Gives undefined for what is not YAML. */
export function parseQuietly(text: string, version: '1.1' | '1.2' = '1.2'): unknown {
  try {
    return parse(withUnixLineEnds(text), { version, logLevel: 'error' });
  } catch {
    return undefined;
  }
}
