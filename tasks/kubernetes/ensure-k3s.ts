import { K3S } from './distribution/k3s.ts';
import { defineDistribution } from './distribution/task.ts';

export default defineDistribution(K3S);
