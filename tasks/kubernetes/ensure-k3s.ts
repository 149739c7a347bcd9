import { K3S } from './k3s/k3s.ts';
import { defineDistribution } from './k3s/task.ts';

export default defineDistribution(K3S);
