import type { TaskIndex } from '../../lib/sdk/index.ts';

export const openstackTasks: TaskIndex = {
  'openstack.ensure-keypair': () => import('./ensure-keypair.ts'),
  'openstack.ensure-image': () => import('./ensure-image.ts'),
  'openstack.ensure-network': () => import('./ensure-network.ts'),
  'openstack.ensure-subnet': () => import('./ensure-subnet.ts'),
  'openstack.ensure-router': () => import('./ensure-router.ts'),
  'openstack.ensure-security-group': () => import('./ensure-security-group.ts'),
  'openstack.ensure-port': () => import('./ensure-port.ts'),
  'openstack.ensure-server': () => import('./ensure-server.ts'),
  'openstack.ensure-floating-ip': () => import('./ensure-floating-ip.ts'),
  'openstack.ensure-load-balancer': () => import('./ensure-load-balancer.ts'),
};
