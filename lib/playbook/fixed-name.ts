import { IchorError, messageOf, type Position } from '../common/errors.ts';
import { someLeaf } from '../common/values.ts';
import { createScope } from '../template/index.ts';
import type { Layer, Scope } from '../template/types.ts';
import { type Entry, isTemplate } from './entry.ts';
import type { Loading } from './loading.ts';
import { findVarsFile } from './vars-folder.ts';

function refuse(): never {
  throw new IchorError('this lookup needs the run');
}

function scopeOf({ vars, varsFiles, extraVars, directory, role, files }: Loading): Scope {
  const paths = varsFiles.flatMap((names) => findVarsFile(directory, names) ?? []);
  const layers: Layer[] = [
    ...[...vars.defaults, vars.play, ...paths.map((path) => files.readVars(path)), ...vars.inner, extraVars].map(
      (values) => ({ values, templated: true }),
    ),
    {
      values: { playbook_dir: directory, ...(role && { role_path: role.path, role_name: role.name }) },
      templated: false,
    },
  ];
  return createScope(layers, {
    searchPath: [directory],
    env: new Proxy({}, { get: refuse }),
    readText: files.readText,
    runShell: refuse,
    matchHosts: refuse,
  });
}

/** A value that is needed before the run. It can use the playbook's variables and `-e`, but nothing of a host. */
function fixedValue(loading: Loading, written: unknown, position: Position, otherwise: string): unknown {
  if (!someLeaf(written, isTemplate)) return written;
  try {
    return scopeOf(loading).render(written);
  } catch (error) {
    const hint = `It can use only the playbook's variables and -e.${otherwise}`;
    loading.problems.push({ message: `${written} must be known before the run: ${messageOf(error)}`, hint, position });
    return undefined;
  }
}

/** The name of something to import. */
export function fixedName(loading: Loading, written: string, position: Position): string | undefined {
  return fixedValue(loading, written, position, ' For others, use include_tasks or include_role.')?.toString();
}

/** An entry that holds only this keyword, rendered. */
export function fixedKeyword(loading: Loading, entry: Entry, key: string): Entry {
  return entry.inner({ [key]: fixedValue(loading, entry.get(key), entry.at(key), '') }, key);
}
