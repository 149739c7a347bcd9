import { RKE2 } from './k3s/rke2.ts';
import { defineDistribution } from './k3s/task.ts';

export default defineDistribution(RKE2);
