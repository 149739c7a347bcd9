import type { TaskIndex } from '../lib/sdk/index.ts';
import { builtinTasks } from './builtin/index.ts';
import { cloudstackTasks } from './cloudstack/index.ts';
import { kubernetesTasks } from './kubernetes/index.ts';
import { openstackTasks } from './openstack/index.ts';
import { proxmoxTasks } from './proxmox/index.ts';
import { talosTasks } from './talos/index.ts';

/** The shipped tasks, by the heading under which the reference lists them. */
export const shippedTasks: Record<string, TaskIndex> = {
  Proxmox: proxmoxTasks,
  Talos: talosTasks,
  Kubernetes: kubernetesTasks,
  OpenStack: openstackTasks,
  CloudStack: cloudstackTasks,
  'Built in': builtinTasks,
};

/** The built-in tasks that can be planned ahead of the run. The others read or change hosts, as commands do. */
export const foreseeingBuiltins: Record<string, 'whole' | 'alone'> = {
  add_host: 'whole',
  assert: 'whole',
  debug: 'whole',
  'ensure-ssh-key': 'whole',
  fail: 'whole',
  group_by: 'whole',
  include_vars: 'alone',
  prune: 'whole',
  set_fact: 'whole',
  'use-bastion': 'whole',
  validate_argument_spec: 'whole',
};

/** Ansible's other names for the built-in tasks. */
export const OTHER_NAMES: ReadonlyMap<string, string> = new Map([
  ['systemd_service', 'systemd'],
  ['gather_facts', 'setup'],
  ['ansible.posix.sysctl', 'sysctl'],
  ['community.general.modprobe', 'modprobe'],
]);

const SPECIAL_FILES = ['seuser', 'serole', 'setype', 'selevel', 'attributes', 'attr', 'unsafe_writes'];

/** The parameters for which Ansible's own module runs in place of the built-in task. */
export const LEFT_TO_ANSIBLE: ReadonlyMap<string, readonly string[]> = new Map([
  ['apt', ['policy_rc_d']],
  ['blockinfile', [...SPECIAL_FILES, 'encoding']],
  ['file', [...SPECIAL_FILES, 'access_time_format', 'modification_time_format']],
  ['find', ['encoding']],
  ['get_url', [...SPECIAL_FILES, 'ciphers', 'decompress', 'unredirected_headers', 'use_gssapi']],
  ['lineinfile', [...SPECIAL_FILES, 'encoding']],
  ['replace', [...SPECIAL_FILES, 'encoding']],
  ['wait_for', ['active_connection_states', 'exclude_hosts']],
]);

export const loadBridge = (): Promise<typeof import('./bridge/index.ts')> => import('./bridge/index.ts');
