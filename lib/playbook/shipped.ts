import { join, parse } from 'node:path';
import { packageRoot } from '../common/package-root.ts';
import { visibleEntries } from './vars-folder.ts';

/** Playbooks and roles whose names start so are sought in the project, then in the package. */
export const SHIPPED_PREFIX = 'ichor.';

export const shippedRolesFolder = (): string => join(packageRoot(), 'playbooks', 'roles');

/** The file of each playbook that comes with ichor, by its name without the prefix. */
export function shippedPlaybooks(): Map<string, string> {
  const folder = join(packageRoot(), 'playbooks');
  const files = visibleEntries(folder).filter((file) => file.endsWith('.yaml'));
  return new Map(files.map((file) => [parse(file).name, join(folder, file)]));
}
