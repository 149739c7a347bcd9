import type { Vars } from '../common/values.ts';
import type { Loading } from './loading.ts';
import type { ProjectFiles } from './source-files.ts';
import { readStepsFile } from './steps.ts';
import type { Settings, TaskNames } from './types.ts';

export interface PlaybookOptions {
  files: ProjectFiles;
  tasks: TaskNames;
  /** The `-e` variables, which the names of imports may use. */
  extraVars?: Vars;
  settings?: Settings;
}

const NO_SETTINGS: Settings = { rolesPath: [], collectionsPath: [], keywords: {}, vars: {} };

export function startLoading(
  directory: string,
  { files, tasks, extraVars = {}, settings = NO_SETTINGS }: PlaybookOptions,
): Loading {
  const sources = { folders: new Set([directory]), collections: new Set<string>() };
  tasks.seekModulesIn(sources);
  return {
    files,
    tasks,
    extraVars,
    settings,
    sources,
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
