import * as z from 'zod';
import type { Authority } from '../../../lib/clients/talos/index.ts';
import { numeric } from '../../../lib/sdk/index.ts';

const generation = numeric(z.int().min(1)).default(1);

export const generationParams = {
  talos_generation: generation.describe('Which authority the Talos API has. Raising it is a rotation.'),
  kubernetes_generation: generation.describe('Which authority Kubernetes has, likewise.'),
};

export const generationDefaults = {
  talos_generation: 'talos_ca_generation',
  kubernetes_generation: 'kubernetes_ca_generation',
};

export type Generations = Record<`${Authority}_generation`, number>;
