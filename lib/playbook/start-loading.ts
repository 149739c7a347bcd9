import type { Vars } from '../common/values.ts';
import type { Loading } from './loading.ts';
import type { ProjectFiles } from './source-files.ts';
import { readStepsFile } from './steps.ts';
import type { TaskNames } from './types.ts';

export interface PlaybookOptions {
  files: ProjectFiles;
  tasks: TaskNames;
  /** The `-e` variables, which the names of imports may use. */
  extraVars?: Vars;
}

export function startLoading(directory: string, { files, tasks, extraVars = {} }: PlaybookOptions): Loading {
  return {
    files,
    tasks,
    extraVars,
    readStepsFile,
    problems: [],
    directory,
    chain: [],
    imports: { count: 0 },
    found: { roles: [], handlers: [] },
    vars: { defaults: [], play: {}, inner: [] },
    varsFiles: [],
  };
}
