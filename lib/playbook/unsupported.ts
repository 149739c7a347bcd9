import type { Problem } from '../common/errors.ts';

const NO_FACTS = 'Facts are never gathered. Register what a command prints instead.';
const SUDO_ONLY = 'become always uses sudo.';
const NO_ASYNC = 'Use timeout to bound a task, or strategy: free to let hosts run ahead.';

/** Ansible's keywords that ichor lacks, each with what to do instead. */
const KEYWORDS: Record<string, string> = {
  async: NO_ASYNC,
  poll: NO_ASYNC,
  become_exe: SUDO_ONLY,
  become_flags: SUDO_ONLY,
  collections: 'Collections are not loaded. Remove it.',
  debugger: 'Use the debug task, -v or --check.',
  fact_path: NO_FACTS,
  gather_subset: NO_FACTS,
  gather_timeout: NO_FACTS,
  ignore_unreachable: 'An unreachable host fails the task, so use ignore_errors.',
  port: 'Set the variable ansible_port.',
  vars_prompt: 'Use the pause task with a prompt, or pass -e.',
  sudo: 'Use become.',
  sudo_user: 'Use become_user.',
};

const USE_COMMAND = 'Use command or shell, or write a task of your own.';
const OTHER_MODULES = `apt apt_key apt_repository assemble async_status blockinfile cron deb822_repository debconf dnf dnf5
  dpkg_selections expect fetch find get_url getent git group hostname iptables known_hosts lineinfile mount_facts package
  package_facts pip reboot replace rpm_key service service_facts subversion systemd systemd_service sysvinit tempfile
  unarchive user yum yum_repository mount sysctl synchronize authorized_key`;

/** Ansible's well-known modules. One is refused only if no task has its name. */
const MODULES: Record<string, string> = {
  ...Object.fromEntries(OTHER_MODULES.split(/\s+/).map((name) => [name, USE_COMMAND])),
  setup: NO_FACTS,
  gather_facts: NO_FACTS,
  include: 'Use include_tasks or import_tasks.',
  import_playbook: 'It belongs at the top of a playbook, beside the plays.',
  raw: 'Use shell, which needs no Python on the host.',
  script: 'Use zx for a script on the controller, or copy and then command.',
  set_stats: 'Use set_fact.',
  proxmox_kvm: 'Use ensure-vm.',
  proxmox_template: 'Use ensure-iso.',
};

export function unsupported(what: string, hint: string): Problem {
  return { message: `ichor does not support Ansible's ${what}`, hint };
}

export function unsupportedKeyword(name: string): Problem | undefined {
  return Object.hasOwn(KEYWORDS, name) ? unsupported(`keyword "${name}"`, KEYWORDS[name] ?? '') : undefined;
}

export function unsupportedModule(written: string): Problem | undefined {
  const name = written.split('.').at(-1) ?? written;
  if (Object.hasOwn(MODULES, name)) return unsupported(`module "${written}"`, MODULES[name] ?? USE_COMMAND);
  const inCollection = /^\w+\.\w+\.\w+$/.test(written) && !written.startsWith('ansible.builtin.');
  return inCollection ? unsupported(`module "${written}"`, `Collections are not loaded. ${USE_COMMAND}`) : undefined;
}

export const GATHER_FACTS: Problem = unsupported('"gather_facts: true"', `${NO_FACTS} Remove it or set it to false.`);
