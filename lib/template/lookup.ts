import type { Runtime } from './frame.ts';
import type { Dict, Value } from './python/values.ts';

export interface Lookup {
  options?: readonly string[];
  /** The shell's failures count as the lookup's own, which `errors='ignore'` may pass over. */
  runsShell?: true;
  run(terms: Value[], options: Dict, runtime: Runtime): Value[];
}
