import type { TaskIndex } from '../../lib/sdk/index.ts';

export const cloudstackTasks: TaskIndex = {
  'cloudstack.ensure-instance': () => import('./ensure-instance.ts'),
  'cloudstack.ensure-keypair': () => import('./ensure-keypair.ts'),
  'cloudstack.ensure-security-group': () => import('./ensure-security-group.ts'),
};
