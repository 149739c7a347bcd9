import { loadBridge } from '../../tasks/index.ts';
import type { Ansible } from '../clients/ansible.ts';
import { IchorError } from '../common/errors.ts';
import { didYouMean } from '../common/suggest.ts';
import type { ModuleSources } from '../playbook/types.ts';
import type { Definition } from '../sdk/index.ts';
import type { AnsibleConfig } from './ansible-config.ts';

/** Ansible's modules as a source of tasks. Nothing of it is loaded or started until a playbook names one. */
export class AnsibleModules {
  readonly #sources = new Set<ModuleSources>();
  #ansible: Ansible | undefined;

  constructor(private readonly config: AnsibleConfig) {}

  seekIn(sources: ModuleSources): void {
    this.#sources.add(sources);
  }

  /** `ours` are the names that it may be a misspelling of. */
  async load(name: string, ours: readonly string[]): Promise<Definition> {
    const [{ Ansible }, { bridgedTask }] = await Promise.all([import('../clients/ansible.ts'), loadBridge()]);
    const all = (kind: keyof ModuleSources): string[] => [...this.#sources].flatMap((sources) => [...sources[kind]]);
    this.#ansible ??= new Ansible(this.config, () => ({ folders: all('folders'), collections: all('collections') }));
    const definition = await bridgedTask(this.#ansible, name);
    if (definition) return definition;
    const [, collection] = /^(\w+\.\w+)\.\w+$/.exec(name) ?? [];
    const hint = collection
      ? `Check the name, or run: ansible-galaxy collection install ${collection}`
      : didYouMean(name, ours);
    throw new IchorError(`unknown task "${name}": neither ichor nor Ansible has it`, {
      hint: hint ?? '"ansible-doc -l" lists its modules.',
    });
  }
}
