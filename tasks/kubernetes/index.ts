import type { TaskIndex } from '../../lib/engine/contract/index.ts';

export const kubernetesTasks: TaskIndex = {
  'ensure-k3s': () => import('./ensure-k3s.ts'),
  'ensure-rke2': () => import('./ensure-rke2.ts'),
};
