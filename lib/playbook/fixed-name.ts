import type { Position } from '../common/errors.ts';
import { isTemplate } from './entry.ts';
import type { Loading } from './loading.ts';

/** The name of something to import, which must be known before the run. */
export function fixedName(loading: Loading, written: string, position: Position): string | undefined {
  if (!isTemplate(written)) return written;
  const hint = 'Use include_tasks or include_role.';
  loading.problems.push({ message: `the name ${written} is not known before the run`, hint, position });
  return undefined;
}
