import { resolve } from 'node:path';
import { type Position, type Problem, problemsOf } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';
import type { ProjectFiles } from './source-files.ts';
import type { ModuleSources, Role, Settings, Step, TaskNames } from './types.ts';
import { kindOf } from './vars-folder.ts';

/** Files that each import the next twice would otherwise make a playbook of astronomical size. */
const MAX_IMPORTS = 5000;

/** Where the loader is, and what it has gathered so far. */
export interface Loading {
  files: ProjectFiles;
  tasks: TaskNames;
  /** Steps hold imports and roles, which hold steps again. This is their way back. */
  readStepsFile(path: string, from: Position, loading: Loading): Step[];
  problems: Problem[];
  /** The folder of the file that holds the play, or of the user's playbook that imports a shipped one. */
  directory: string;
  /** Whether the play is being read from the package. */
  shipped?: boolean;
  /** The files and roles being imported, outermost first. */
  chain: readonly string[];
  imports: { count: number };
  role?: Role;
  inHandlers?: boolean;
  /** The roles met so far, and their handlers. */
  found: { roles: Role[]; handlers: Step[] };
  /** The variables that are known before the run, for the names of imports. */
  vars: { defaults: readonly Vars[]; play: Vars; inner: readonly Vars[] };
  varsFiles: readonly string[][];
  extraVars: Vars;
  settings: Settings;
  sources: ModuleSources;
}

/** The state inside an imported file or role, or undefined if the import must not be followed. */
export function descend(loading: Loading, path: string, position: Position): Loading | undefined {
  const { chain, imports, problems } = loading;
  if (chain.includes(path)) {
    problems.push(cycleProblem([...chain.slice(chain.indexOf(path)), path], loading.directory, position));
    return undefined;
  }
  imports.count += 1;
  if (imports.count === MAX_IMPORTS) problems.push({ message: `more than ${MAX_IMPORTS} imports`, position });
  if (chain.length > 100) problems.push({ message: 'imports are nested too deeply', position });
  return imports.count >= MAX_IMPORTS || chain.length > 100 ? undefined : { ...loading, chain: [...chain, path] };
}

export function cycleProblem(paths: readonly string[], directory: string, position: Position): Problem {
  const names = paths.map((path) => path.replace(`${directory}/`, ''));
  return {
    message: `include cycle: ${names.join(' -> ')}`,
    hint: 'Remove one of these, or use include_tasks with a when that ends the recursion.',
    position,
  };
}

/** A file's YAML, or undefined. Problems that have no place of their own get that of the reference to the file. */
export function readDocument(loading: Loading, path: string, from?: Position): unknown {
  const { value, problems } = loading.files.readYaml(path);
  loading.problems.push(...problems.map((problem) => ({ ...problem, position: problem.position ?? from })));
  return value;
}

export function findFile(loading: Loading, name: string, folders: string[], position: Position): string | undefined {
  const path = folders.map((folder) => resolve(folder, name)).find((candidate) => kindOf(candidate) === 'file');
  if (path !== undefined) return path;
  const hint = `It was sought in ${[...new Set(folders)].join(', ')}.`;
  loading.problems.push({ message: `the file ${name} does not exist`, hint, position });
  return undefined;
}

/** Runs `work`, turning what it throws into problems. */
export function attempt<T>(loading: Loading, position: Position, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    loading.problems.push(
      ...problemsOf(error).map((problem) => ({ ...problem, position: problem.position ?? position })),
    );
    return undefined;
  }
}
