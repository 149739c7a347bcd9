import type { Core } from '../core/index.ts';
import type { Kubernetes } from '../kubernetes/index.ts';
import type { Disks } from './disks.ts';
import type { History } from './history.ts';
import type { Leases } from './leases.ts';
import type { Machines } from './machines.ts';

/** What an operating system runs on. */
export interface Platform {
  core: Core;
  machines: Machines;
  disks: Disks;
  leases: Leases;
  history: History;
  kubernetes: Kubernetes;
}
