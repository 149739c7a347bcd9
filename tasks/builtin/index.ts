import type { TaskIndex } from '../../lib/engine/contract/index.ts';

export const builtinTasks: TaskIndex = {
  add_host: () => import('./add-host.ts'),
  assert: () => import('./assert.ts'),
  command: () => import('./command.ts'),
  debug: () => import('./debug.ts'),
  fail: () => import('./fail.ts'),
  include_vars: () => import('./include-vars.ts'),
  pause: () => import('./pause.ts'),
  prune: () => import('./prune.ts'),
  set_fact: () => import('./set-fact.ts'),
  shell: () => import('./shell.ts'),
};
