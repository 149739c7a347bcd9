export const TURN_ON_MODULES =
  'With ansible-core installed, add --ansible-modules, or put ansible_modules = true under [ichor] in ansible.cfg.';
