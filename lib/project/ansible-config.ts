// The settings of ansible.cfg and ANSIBLE_* that decide what a playbook does. Those that tune Ansible itself are passed over.
import { statSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { InputError, type Position } from '../common/errors.ts';
import { expandHome } from '../common/home.ts';
import { type IniSections, parseIni } from '../common/ini.ts';
import { parseBoolean } from '../common/values.ts';
import { createSourceFiles } from '../playbook/index.ts';
import type { Settings } from '../playbook/types.ts';
import { kindOf } from '../playbook/vars-folder.ts';
import { warnOnce } from './warn.ts';

export interface AnsibleConfig extends Settings {
  inventory?: string[];
  forks?: number;
  vaultPasswordFiles: string[];
  askVaultPass?: boolean;
  /** Folders of modules. */
  library: string[];
  ansibleModules?: boolean;
}

/** Settings that ichor cannot follow, each with the only value that it behaves as. */
const FIXED: Record<string, string | boolean> = {
  'defaults.hash_behaviour': 'replace',
  'defaults.error_on_undefined_vars': true,
  'defaults.error_on_missing_handler': true,
  'defaults.inject_facts_as_vars': true,
  'defaults.private_role_vars': false,
  'defaults.fact_caching': 'memory',
  'defaults.jinja2_extensions': '',
  'defaults.ask_pass': false,
  'privilege_escalation.become_ask_pass': false,
  'privilege_escalation.become_exe': 'sudo',
  'tags.run': '',
  'tags.skip': '',
};

interface Written {
  text: string;
  /** Where its relative paths start. */
  folder: string;
  name: string;
  position?: Position;
}

/** Reads settings by `section.key`. The variable `ANSIBLE_KEY`, or one that is named, outranks the file. */
class Reader {
  constructor(
    private readonly file: string | undefined,
    private readonly sections: IniSections,
  ) {}

  written(setting: string, variable?: string): Written | undefined {
    const [section = '', key = ''] = setting.split('.');
    const name = variable ?? `ANSIBLE_${key.toUpperCase()}`;
    const given = process.env[name];
    if (given) return { text: given, folder: process.cwd(), name };
    const { file } = this;
    const value = this.sections.get(section)?.get(key);
    const text = value?.text
      ?.replace(/\s;.*/g, '')
      .trim()
      .replace(/^(["'])(.*)\1$/s, '$2');
    return file && value && text
      ? { text, folder: dirname(file), name: key, position: { file, line: value.line } }
      : undefined;
  }

  text(setting: string, variable?: string): string | undefined {
    return this.written(setting, variable)?.text;
  }

  parsed<T>(setting: string, must: string, parse: (text: string) => T | undefined, variable?: string): T | undefined {
    const written = this.written(setting, variable);
    const value = written && parse(written.text);
    if (!written || value !== undefined) return value;
    const hint = /\s#/.test(written.text) ? 'A comment after a value starts with a semicolon.' : undefined;
    throw new InputError([{ message: `${written.name} must be ${must}`, hint, position: written.position }]);
  }

  flag(setting: string, variable?: string): boolean | undefined {
    return this.parsed(setting, 'true or false', parseBoolean, variable);
  }

  count(setting: string): number | undefined {
    return this.parsed(setting, 'a whole number from 1 up', (text) =>
      /^[1-9]\d*$/.test(text) ? Number(text) : undefined,
    );
  }

  choice<Choice extends string>(setting: string, ...choices: Choice[]): Choice | undefined {
    return this.parsed(setting, choices.join(' or '), (text) => choices.find((choice) => choice === text));
  }

  paths(setting: string, separator: string = delimiter, pick = (entry: string): string => entry): string[] | undefined {
    const written = this.written(setting);
    const expanded = (path: string): string =>
      expandHome(path.replace(/\$\{?(\w+)\}?/g, (all, name: string) => process.env[name] ?? all));
    return written?.text
      .split(separator)
      .flatMap((entry) => entry.trim() || [])
      .map((entry) => resolve(written.folder, expanded(pick(entry))));
  }
}

function configFile(): string | undefined {
  const named = process.env.ANSIBLE_CONFIG && resolve(expandHome(process.env.ANSIBLE_CONFIG));
  if (named) {
    const file = kindOf(named) === 'folder' ? join(named, 'ansible.cfg') : named;
    if (kindOf(file) === 'file') return file;
    warnOnce(`ANSIBLE_CONFIG names ${file}, which does not exist.`);
  }
  if (kindOf('ansible.cfg') !== 'file') return undefined;
  // It can name programs to run.
  if ((statSync('.').mode & 0o002) === 0) return resolve('ansible.cfg');
  warnOnce('ansible.cfg is not read, since anyone may write to this folder. To read it, name it in ANSIBLE_CONFIG.');
  return undefined;
}

function warnOfFixed(reader: Reader): void {
  for (const [setting, only] of Object.entries(FIXED)) {
    const written = reader.written(setting);
    if (!written || (typeof only === 'boolean' ? parseBoolean(written.text) : written.text) === only) continue;
    const place = written.position ? `ansible.cfg:${written.position.line}: ` : '';
    warnOnce(`${place}ichor does not follow ${written.name} = ${written.text}.`);
  }
}

const withoutUnset = <T extends object>(values: T): Partial<T> =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Partial<T>;

function readConfig(): AnsibleConfig {
  const file = configFile();
  const files = createSourceFiles({ vaultPasswords: [], onSecret: () => {} });
  const reader = new Reader(file, file === undefined ? new Map() : parseIni(files.readText(file), file));
  warnOfFixed(reader);
  const home = reader.paths('defaults.home')?.[0] ?? expandHome('~/.ansible');
  const withoutLabel = (identity: string): string => identity.replace(/^[\w-]*@/, '');
  return {
    file,
    inventory: reader.paths('defaults.inventory', ','),
    forks: reader.count('defaults.forks'),
    rolesPath: reader.paths('defaults.roles_path') ?? [
      join(home, 'roles'),
      '/usr/share/ansible/roles',
      '/etc/ansible/roles',
    ],
    collectionsPath: reader.paths('defaults.collections_path') ??
      reader.paths('defaults.collections_paths') ?? [join(home, 'collections'), '/usr/share/ansible/collections'],
    library: reader.paths('defaults.library') ?? [],
    vaultPasswordFiles: [
      ...(reader.paths('defaults.vault_password_file', '\n') ?? []),
      ...(reader.paths('defaults.vault_identity_list', ',', withoutLabel) ?? []),
    ],
    askVaultPass: reader.flag('defaults.ask_vault_pass'),
    ansibleModules: reader.flag('ichor.ansible_modules', 'ICHOR_ANSIBLE_MODULES'),
    forceHandlers: reader.flag('defaults.force_handlers'),
    gathering: reader.choice('defaults.gathering', 'implicit', 'explicit', 'smart'),
    // Others, such as Mitogen's, only make Ansible faster.
    strategy: /free$/.test(reader.text('defaults.strategy') ?? '') ? 'free' : undefined,
    keywords: withoutUnset({
      remoteUser: reader.text('defaults.remote_user'),
      anyErrorsFatal: reader.flag('defaults.any_errors_fatal'),
      become: reader.flag('privilege_escalation.become'),
      becomeUser: reader.text('privilege_escalation.become_user'),
    }),
    vars: withoutUnset({
      ansible_port: reader.count('defaults.remote_port'),
      ansible_private_key_file: reader.paths('defaults.private_key_file', '\n')?.[0],
      ansible_host_key_checking: reader.flag('defaults.host_key_checking'),
      ansible_ssh_timeout: reader.count('defaults.timeout'),
      ansible_ssh_args: reader.text('ssh_connection.ssh_args'),
      ansible_become_method: reader.text('privilege_escalation.become_method'),
      ansible_python_interpreter: reader.text('defaults.interpreter_python', 'ANSIBLE_PYTHON_INTERPRETER'),
      ansible_managed: reader.text('defaults.ansible_managed'),
    }),
  };
}

let config: AnsibleConfig | undefined;

export function ansibleConfig(): AnsibleConfig {
  config ??= readConfig();
  return config;
}
