import { foreseeingBuiltins, LEFT_TO_ANSIBLE, OTHER_NAMES, shippedTasks } from '../../tasks/index.ts';
import { TURN_ON_MODULES, withoutBuiltin } from '../common/ansible-modules.ts';
import { IchorError } from '../common/errors.ts';
import { didYouMean } from '../common/suggest.ts';
import type { Catalog, Foresight } from '../engine/index.ts';
import type { ModuleSources, TaskNames } from '../playbook/types.ts';
import type { Definition } from '../sdk/task.ts';
import type { AnsibleModules } from './ansible-modules.ts';
import { findUserTasks } from './user-tasks.ts';

const OWN_GROUP = 'This project';

interface Entry {
  group: string;
  load(): Promise<Definition>;
}

/** The project's own tasks, then the shipped ones, then Ansible's modules if the user has opted in. */
export class TaskCatalog implements Catalog, TaskNames {
  readonly #entries = new Map<string, Entry>();
  readonly #loaded = new Map<string, Promise<Definition>>();

  /** A project's task takes the place of a shipped one, so that a new release's names never break a project. */
  constructor(
    own: readonly Definition[] = [],
    private readonly modules?: AnsibleModules,
  ) {
    for (const [group, index] of Object.entries(shippedTasks)) {
      for (const [name, load] of Object.entries(index))
        this.#entries.set(name, { group, load: async () => (await load()).default });
    }
    for (const definition of own)
      this.#entries.set(definition.name, { group: OWN_GROUP, load: async () => definition });
  }

  static async forProject(folders: readonly string[], modules?: AnsibleModules): Promise<TaskCatalog> {
    return new TaskCatalog(await findUserTasks([...folders]), modules);
  }

  names(): string[] {
    return [...this.#entries.keys()];
  }

  resolve(written: string): string | undefined {
    const short = withoutBuiltin(written);
    return [short, OTHER_NAMES.get(short)].find((name) => name !== undefined && this.#entries.has(name));
  }

  get bridges(): boolean {
    return this.modules !== undefined;
  }

  seekModulesIn(sources: ModuleSources): void {
    this.modules?.seekIn(sources);
  }

  bridged(written: string): string | undefined {
    // Only the long name tells Ansible's module from our task.
    return this.modules && (this.resolve(written) ? written : withoutBuiltin(written));
  }

  lackedParam(name: string, params: readonly string[]): string | undefined {
    const lacked = this.#entries.get(name)?.group === OWN_GROUP ? undefined : LEFT_TO_ANSIBLE.get(name);
    return params.find((param) => lacked?.includes(param));
  }

  load(name: string): Promise<Definition> {
    const loading = this.#loaded.get(name) ?? this.#entries.get(name)?.load() ?? this.modules?.load(name, this.names());
    if (!loading) {
      if (name.startsWith('ansible.legacy.'))
        return Promise.reject(new IchorError("Ansible's modules are not turned on", { hint: TURN_ON_MODULES }));
      const hint = didYouMean(name, this.names()) ?? '"ichor doc" lists them.';
      return Promise.reject(new IchorError(`there is no task "${name}"`, { hint }));
    }
    this.#loaded.set(name, loading);
    return loading;
  }

  foresight({ name, kind }: Definition): Foresight {
    const group = this.#entries.get(name)?.group;
    if (group === OWN_GROUP) return kind === 'task' ? 'alone' : 'none';
    return group === 'Built in' || group === undefined ? (foreseeingBuiltins[name] ?? 'none') : 'whole';
  }

  /** Every task, under the heading of its group. */
  async grouped(): Promise<Map<string, Definition[]>> {
    const groups = new Map<string, Definition[]>();
    for (const [name, { group }] of this.#entries)
      groups.set(group, [...(groups.get(group) ?? []), await this.load(name)]);
    return groups;
  }
}
