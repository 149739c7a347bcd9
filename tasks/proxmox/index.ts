import type { TaskIndex } from '../../lib/sdk/index.ts';

export const proxmoxTasks: TaskIndex = {
  'ensure-acl': () => import('./ensure-acl.ts'),
  'ensure-iso': () => import('./ensure-iso.ts'),
  'ensure-pool': () => import('./ensure-pool.ts'),
  'ensure-role': () => import('./ensure-role.ts'),
  'ensure-template': () => import('./ensure-template.ts'),
  'ensure-token': () => import('./ensure-token.ts'),
  'ensure-user': () => import('./ensure-user.ts'),
  'ensure-vm': () => import('./ensure-vm.ts'),
};
