// The variables that Ansible defines about a run, its play and its roles.
import { createHash } from 'node:crypto';
import { dirname } from 'node:path';
import type { Vars } from '../../common/values.ts';
import type { Role } from '../../playbook/types.ts';
import { Computed, HostNames } from '../../template/types.ts';
import type { Frame } from '../model/frame.ts';
import { playName, searchPath } from '../model/frame.ts';
import type { RunOptions } from '../model/options.ts';
import type { PlayProgress } from '../model/run.ts';

/** The release of ansible-core whose language this is, and against which it is tested. */
const VERSION = { string: '2.20.3', full: '2.20.3', major: 2, minor: 20, revision: 3 };

export type MagicOptions = Pick<RunOptions, 'inventory' | 'selection' | 'check' | 'diff' | 'verbosity' | 'forks'>;

/** Those that `hostvars` has too. */
export function runMagic(options: MagicOptions, { play }: Frame, host: string | undefined): Vars {
  const { inventory, check, diff, verbosity, selection, forks } = options;
  const magic: Vars = {
    playbook_dir: play.directory,
    ansible_check_mode: check,
    ansible_diff_mode: diff,
    ansible_verbosity: verbosity,
    ansible_forks: forks,
    ansible_run_tags: selection.tags.length > 0 ? selection.tags : ['all'],
    ansible_skip_tags: selection.skipTags,
    ansible_inventory_sources: inventory.sources,
    ansible_config_file: play.settings?.file ?? null,
    ansible_playbook_python: 'python3',
    ansible_version: VERSION,
  };
  if (selection.limit !== undefined) magic.ansible_limit = selection.limit;
  if (inventory.directory !== undefined) magic.inventory_dir = inventory.directory;
  if (host === undefined) return magic;
  const file = inventory.fileOf(host);
  if (file !== undefined) Object.assign(magic, { inventory_file: file, inventory_dir: dirname(file) });
  magic.inventory_hostname = host;
  magic.inventory_hostname_short = /^[\d.]+$/.test(host) ? host : host.split('.')[0];
  magic.group_names = new Computed(() => inventory.groupNames(host));
  return magic;
}

const fullName = ({ collection, name }: Role): string => (collection ? `${collection}.${name}` : name);

function roleMagic({ play, roles }: Frame): Vars {
  const namesOf = (picks: (role: Role) => boolean): Computed =>
    new Computed(() => [...new Set([...play.roles, ...roles])].filter(picks).map(fullName));
  const listed = namesOf(({ isDependency }) => !isDependency);
  const role = roles.at(-1);
  // A role that another depends on has no parent.
  const parents = roles.filter((_, index) => index < roles.length - 1 && !roles[index + 1]?.isDependency).reverse();
  return {
    role_names: listed,
    ansible_play_role_names: listed,
    ansible_dependent_role_names: namesOf(({ isDependency }) => isDependency === true),
    ansible_role_names: new Computed(() => [...new Set([...play.roles, ...roles].map(fullName))]),
    ...(role && {
      role_name: role.name,
      role_path: role.path,
      role_uuid: new Computed(() => createHash('md5').update(role.identity).digest('hex')),
      ansible_role_name: fullName(role),
      ansible_collection_name: role.collection ?? null,
    }),
    ...(parents.length > 0 && {
      ansible_parent_role_names: parents.map(fullName),
      ansible_parent_role_paths: parents.map(({ path }) => path),
    }),
  };
}

export function playMagic(frame: Frame, { all, active, batch }: PlayProgress): Vars {
  return {
    ansible_play_name: playName(frame.play),
    ansible_play_hosts_all: new HostNames(() => all),
    ansible_play_hosts: new HostNames(active),
    ansible_play_batch: new HostNames(batch),
    play_hosts: new HostNames(batch),
    ansible_search_path: new Computed(() => searchPath(frame)),
    ...roleMagic(frame),
  };
}

/** What the keywords say of the connection, unrendered and below any variable. */
export function connectionMagic(host: string, { keywords }: Frame): Vars {
  // The controller's own names mean the controller, unless they have an address.
  const usual = ['localhost', '127.0.0.1', '::1'].includes(host) ? undefined : 'ssh';
  // As in `remote_user: "{{ ansible_user | default('root') }}"`, a keyword may be made of its own variable.
  const unlessOwn = (written: unknown): unknown =>
    /ansible_(connection|user)\b/.test(String(written)) ? undefined : written;
  return { ansible_connection: unlessOwn(keywords.connection ?? usual), ansible_user: unlessOwn(keywords.remoteUser) };
}
