import type { TaskIndex } from '../../lib/sdk/index.ts';

export const kubernetesTasks: TaskIndex = {
  'bootstrap-rancher': () => import('./bootstrap-rancher.ts'),
  'check-k3s-inventory': () => import('./check-k3s-inventory.ts'),
  'ensure-helm-release': () => import('./ensure-helm-release.ts'),
  'ensure-k3s': () => import('./ensure-k3s.ts'),
  'ensure-manifest': () => import('./ensure-manifest.ts'),
  'ensure-node-labels': () => import('./ensure-node-labels.ts'),
  'ensure-rke2': () => import('./ensure-rke2.ts'),
  'kubernetes-info': () => import('./kubernetes-info.ts'),
};
