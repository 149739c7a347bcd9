import type { Problem } from '../../common/errors.ts';
import type { RunOptions } from '../options.ts';

/** What is validated. */
export type Subject = Pick<RunOptions, 'playbook' | 'inventory' | 'catalog' | 'files' | 'selection' | 'extraVars'>;

/** Equal for one mistake that was found twice. */
export function problemKey({ message, position }: Problem): string {
  return JSON.stringify([message, position]);
}
