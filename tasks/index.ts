import type { TaskIndex } from '../lib/sdk/index.ts';
import { builtinTasks } from './builtin/index.ts';
import { cloudstackTasks } from './cloudstack/index.ts';
import { kubernetesTasks } from './kubernetes/index.ts';
import { openstackTasks } from './openstack/index.ts';
import { proxmoxTasks } from './proxmox/index.ts';
import { talosTasks } from './talos/index.ts';

/** The shipped tasks, by the heading under which the reference lists them. */
export const shippedTasks: Record<string, TaskIndex> = {
  Proxmox: proxmoxTasks,
  Talos: talosTasks,
  Kubernetes: kubernetesTasks,
  OpenStack: openstackTasks,
  CloudStack: cloudstackTasks,
  'Built in': builtinTasks,
};
