import { TURN_ON_MODULES, withoutBuiltin } from '../common/ansible-modules.ts';
import type { Problem } from '../common/errors.ts';

const SUDO_ONLY = 'become always uses sudo.';

/** Ansible's keywords that ichor lacks, each with what to do instead. */
const KEYWORDS: Record<string, string> = {
  become_exe: SUDO_ONLY,
  become_flags: SUDO_ONLY,
  debugger: 'Use the debug task, -v or --check.',
  port: 'Set the variable ansible_port.',
  sudo: 'Use become.',
  sudo_user: 'Use become_user.',
};

/** What looks like a module, and is none to Ansible either. */
const NO_MODULES: Record<string, string> = {
  include: 'Use include_tasks or import_tasks.',
  import_playbook: 'It belongs at the top of a playbook, beside the plays.',
};

/** Ansible's well-known modules, which must not be taken for a misspelling of one of our tasks. */
const WELL_KNOWN =
  `apt_key apt_repository authorized_key cron deb822_repository debconf dnf dnf5 dpkg_selections expect getent git
  group hostname iptables known_hosts mount mount_facts package_facts pip rpm_key service_facts subversion sysvinit tempfile
  user yum yum_repository`.split(/\s+/);

const OURS_INSTEAD: Record<string, string> = { proxmox_kvm: 'ensure-vm', proxmox_template: 'ensure-iso' };

export function unsupported(what: string, hint: string): Problem {
  return { message: `ichor does not support Ansible's ${what}`, hint };
}

export function unsupportedKeyword(name: string): Problem | undefined {
  return Object.hasOwn(KEYWORDS, name) ? unsupported(`keyword "${name}"`, KEYWORDS[name] ?? '') : undefined;
}

export const isNoModule = (written: string): boolean => Object.hasOwn(NO_MODULES, withoutBuiltin(written));

export function unsupportedModule(written: string): Problem | undefined {
  const name = written.split('.').at(-1) ?? written;
  if (isNoModule(written)) return unsupported(`module "${written}"`, NO_MODULES[name] ?? '');
  const ours = Object.hasOwn(OURS_INSTEAD, name) ? `Use ${OURS_INSTEAD[name]}, or Ansible's module. ` : '';
  const inCollection = /^\w+\.\w+\.\w+$/.test(written) && !written.startsWith('ansible.builtin.');
  if (!ours && !inCollection && !WELL_KNOWN.includes(name)) return undefined;
  return { message: `"${written}" is one of Ansible's modules, which are not turned on`, hint: ours + TURN_ON_MODULES };
}
