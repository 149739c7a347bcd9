export const TURN_ON_MODULES =
  'With ansible-core installed, add --ansible-modules, or put ansible_modules = true under [ichor] in ansible.cfg.';

/** A module's name without the collection that is Ansible itself. */
export const withoutBuiltin = (name: string): string => name.replace(/^ansible\.(builtin|legacy)\./, '');
