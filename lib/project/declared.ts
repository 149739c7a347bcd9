import { join, resolve } from 'node:path';
import { type Declaration, playbookDeclarations, roleDeclarations } from '../playbook/declarations.ts';
import { createSourceFiles } from '../playbook/index.ts';
import { SHIPPED_PREFIX, shippedPlaybooks, shippedRolesFolder } from '../playbook/shipped.ts';
import type { PlaybookOptions } from '../playbook/start-loading.ts';
import type { TaskNames } from '../playbook/types.ts';
import { kindOf, visibleEntries } from '../playbook/vars-folder.ts';
import { seekPlaybook } from './project.ts';

/** With no Vault password, so that no encrypted default can reach a page or a schema. */
function optionsWith(tasks: TaskNames): PlaybookOptions {
  return { tasks, files: createSourceFiles({ vaultPasswords: [], onSecret() {} }) };
}

/** The folder of each role by its name. The project's take the place of the package's. */
function roleFolders(): Map<string, string> {
  const homes = [shippedRolesFolder(), resolve('roles'), resolve('playbooks/roles')];
  return new Map(
    homes
      .filter((home) => kindOf(home) === 'folder')
      .flatMap((home) => visibleEntries(home).map((name) => [name, join(home, name)] as const))
      .filter(([, path]) => kindOf(path) === 'folder'),
  );
}

/** The shipped playbooks and all roles, for suggestions. */
export function declaringNames(): string[] {
  return [...shippedPlaybooks().keys(), ...roleFolders().keys()];
}

/** The variables of a shipped playbook, a role or a playbook of the project's, sought in that order. */
export function declaredBy(name: string, tasks: TaskNames): Declaration[] | undefined {
  const shipped = shippedPlaybooks().get(name.startsWith(SHIPPED_PREFIX) ? name.slice(SHIPPED_PREFIX.length) : name);
  const role = shipped === undefined ? roleFolders().get(name) : undefined;
  if (role !== undefined) return roleDeclarations(role, optionsWith(tasks));
  const playbook = shipped ?? seekPlaybook(name);
  return playbook === undefined ? undefined : playbookDeclarations(playbook, optionsWith(tasks));
}

/** The variables of each shipped playbook, by its name. */
export function declaredByShipped(tasks: TaskNames): Map<string, Declaration[]> {
  const options = optionsWith(tasks);
  return new Map([...shippedPlaybooks()].map(([name, file]) => [name, playbookDeclarations(file, options)]));
}
