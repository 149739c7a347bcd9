import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { expandHome } from '../common/home.ts';
import type { Runtime } from './frame.ts';
import { asString } from './python/coerce.ts';
import { fail } from './python/errors.ts';
import { str } from './python/text.ts';
import type { Value } from './python/values.ts';
import type { LookupEnvironment } from './types.ts';

/** Where a name may be: in each folder of the search path, under `subfolder` first. */
export function candidates(name: string, subfolder: string, { searchPath, env }: LookupEnvironment): string[] {
  const path = expandHome(name, env.HOME);
  const folders = searchPath.length > 0 ? searchPath : ['.'];
  return [...new Set(folders.flatMap((folder) => [resolve(folder, subfolder, path), resolve(folder, path)]))];
}

export function locate(name: string, subfolder: string, environment: LookupEnvironment): string | undefined {
  return candidates(name, subfolder, environment).find((path) => existsSync(path));
}

export function requiredFile(name: Value, subfolder: string, { environment }: Runtime): string {
  const path = locate(asString(name), subfolder, environment);
  if (path !== undefined && statSync(path).isDirectory()) fail(`${path} is a folder`);
  return (
    path ??
    fail(`${str(name)} does not exist`, `Looked for ${candidates(asString(name), subfolder, environment).join(', ')}.`)
  );
}
