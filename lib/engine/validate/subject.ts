import type { Problem } from '../../common/errors.ts';
import type { Definition } from '../../sdk/task.ts';
import type { RunOptions } from '../model/options.ts';

/** What is validated. */
export type Subject = Pick<RunOptions, 'playbook' | 'inventory' | 'catalog' | 'files' | 'selection' | 'extraVars'>;

/** The tasks that the playbook names, but for those that could not be loaded. */
export type Definitions = ReadonlyMap<string, Definition>;

/** Equal for one mistake that was found twice. */
export function problemKey({ message, position }: Problem): string {
  return JSON.stringify([message, position]);
}
