import { RKE2 } from './distribution/rke2.ts';
import { defineDistribution } from './distribution/task.ts';

export default defineDistribution(RKE2);
