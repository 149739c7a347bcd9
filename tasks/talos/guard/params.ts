import * as z from 'zod';
import { flag, numeric, seconds, timeLimit } from '../../../lib/sdk/index.ts';
import type { NodeParams } from '../cluster/members.ts';

export const guardParams = {
  drain_timeout: timeLimit.default(600).describe('Seconds for which evictions may be blocked before the run stops.'),
  between_nodes: z
    .strictObject({
      seconds: seconds.default(0).describe('A pause after each node is back.'),
      command: z
        .string()
        .min(1)
        .optional()
        .describe('A shell command on the controller, with KUBECONFIG set, that is repeated until it exits with 0.'),
      timeout: timeLimit.default(1800).describe('Seconds for which the command is repeated.'),
    })
    .prefault({})
    .describe('A wait of your own before the next node goes down, such as for storage replicas.'),
  etcd_is_lost: flag
    .default(false)
    .describe('Lets machines be restarted and replaced although etcd has no quorum, or lives on them alone.'),
};

export const parallelWorkers = z
  .union(
    [numeric(z.int().min(1)), z.string().regex(/^([1-9]\d?|100)%$/)],
    'must be a whole number from 1, or a share such as 25%',
  )
  .default(1)
  .describe('How many workers may restart together: a number, or a share such as `25%`.');

export type BatchSize = z.output<typeof parallelWorkers>;

export const guardDefaults = { drain_timeout: 'talos_drain_timeout', between_nodes: 'talos_between_nodes' };

export type GuardParams = NodeParams & z.output<z.ZodObject<typeof guardParams>>;
