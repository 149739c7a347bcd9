import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { isMapping, valueAt } from '../../../lib/common/values.ts';
import type { Change } from '../../../lib/sdk/index.ts';

export type Path = readonly (string | number)[];

/** Lists of one length are compared item by item. */
export function differingPaths(before: unknown, after: unknown, path: Path = []): Path[] {
  if (isDeepStrictEqual(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.flatMap((item, index) => differingPaths(item, after[index], [...path, index]));
  }
  const [from = {}, to = {}] = [before, after];
  if (!isMapping(from) || !isMapping(to)) return [path];
  const keys = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  if (keys.length === 0) return [path];
  return keys.flatMap((key) => differingPaths(valueAt(from, [key]), valueAt(to, [key]), [...path, key]));
}

/** Such as `spec.containers[0].image`. */
export function pathText(path: Path): string {
  return path.map((key, index) => (typeof key === 'number' ? `[${key}]` : index > 0 ? `.${key}` : key)).join('');
}

export const asYaml = (value: unknown): string =>
  value === undefined ? '' : stringify(value, { sortMapEntries: true });

/** One change for each path, with what `before` and `after` show there. The first carries the whole diff. */
export function fieldChanges(resource: string, paths: readonly Path[], before: unknown, after: unknown): Change[] {
  return paths.map((path, index) => ({
    action: 'update',
    resource,
    field: pathText(path),
    from: valueAt(before, path),
    to: valueAt(after, path),
    risk: 'safe',
    ...(index === 0 && { diff: { before: asYaml(before), after: asYaml(after) } }),
  }));
}
