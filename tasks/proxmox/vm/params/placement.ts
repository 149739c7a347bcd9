import * as z from 'zod';

/** What `place-vm` says of one VM. */
export const placement = z.object({
  /** Where it is to be now. Null leaves that to `node`. */
  node: z.string().nullable(),
  /** It is migrated if it is elsewhere. */
  moves: z.boolean(),
  parked: z.boolean(),
  /** The id of the VM on a lost node that it takes the place of. */
  replaces: z.int().nullable(),
  /** What its record should hold. Null: it needs none. */
  record: z.object({ home: z.string().optional(), ip: z.string().optional() }).nullable(),
});

export type Placement = z.output<typeof placement>;
