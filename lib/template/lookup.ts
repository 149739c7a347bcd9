import { didYouMean } from '../common/suggest.ts';
import type { Runtime } from './frame.ts';
import { fail } from './python/errors.ts';
import type { Dict, Value } from './python/values.ts';

export interface Lookup {
  options?: readonly string[];
  /** The shell's failures count as the lookup's own, which `errors='ignore'` may pass over. */
  runsShell?: true;
  run(terms: Value[], options: Dict, runtime: Runtime): Value[];
}

/** Takes the `name=value` words out of a term, and gives what is left with all the options. */
export function splitTerm(term: string, options: Dict, names: readonly string[]): [string, Dict] {
  const [first = '', ...rest] = term.split(/\s+(?=\w+=)/);
  const all = options.copy();
  for (const word of rest) {
    const [, name = '', value = ''] = /^(\w+)=(.*)$/s.exec(word) ?? [];
    if (!names.includes(name)) fail(`there is no option ${name}`, didYouMean(name, names));
    all.set(name, value.trim().replace(/^(["'])(.*)\1$/s, '$2'));
  }
  return [first.trim(), all];
}
