import type { TaskIndex } from '../../lib/engine/contract/index.ts';

export const builtinTasks: TaskIndex = {
  add_host: () => import('./add-host.ts'),
  assert: () => import('./assert.ts'),
  command: () => import('./command.ts'),
  copy: () => import('./copy.ts'),
  debug: () => import('./debug.ts'),
  'ensure-ssh-key': () => import('./ensure-ssh-key.ts'),
  fail: () => import('./fail.ts'),
  file: () => import('./file.ts'),
  include_vars: () => import('./include-vars.ts'),
  pause: () => import('./pause.ts'),
  prune: () => import('./prune.ts'),
  set_fact: () => import('./set-fact.ts'),
  shell: () => import('./shell.ts'),
  slurp: () => import('./slurp.ts'),
  template: () => import('./template.ts'),
  uri: () => import('./uri.ts'),
  'use-bastion': () => import('./use-bastion.ts'),
  wait_for: () => import('./wait-for.ts'),
  wait_for_connection: () => import('./wait-for-connection.ts'),
  zx: () => import('./zx.ts'),
};
