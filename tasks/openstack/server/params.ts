import * as z from 'zod';
import { flag, oneOrMany, orUnknown, timeLimit } from '../../../lib/sdk/index.ts';
import { reference, requiring, resourceName } from '../support/params.ts';

const metadataValue = z.union([z.string().max(255), z.number(), z.boolean()]).transform(String);

export const serverParams = z
  .strictObject({
    name: resourceName.describe("The server's name."),
    flavor: z.string().min(1).optional().describe('Its size, by name or id. Required. Another one is a resize.'),
    ports: oneOrMany(reference)
      .refine(({ length }) => length > 0, 'a server needs a port')
      .optional()
      .describe('Exactly these ports, by name or id, the first giving its address. Required.'),
    image: reference.optional().describe('What it boots, by name or id. Required, and only read at creation.'),
    keypair: orUnknown(z.string().min(1)).optional().describe("A keypair's name. Only read at creation."),
    availability_zone: z.string().min(1).nullish().describe('Where it is made. Only read at creation.'),
    user_data: orUnknown(z.string())
      .nullish()
      .describe('Text for its first boot, of at most 49,149 bytes. Only read at creation, and never shown.'),
    config_drive: flag.optional().describe('Hands the user data over on a drive too. Only read at creation.'),
    metadata: z
      .record(z.string().regex(/^[\w:. -]{1,255}$/, 'is not a key that Nova takes'), metadataValue.nullable())
      .default({})
      .describe('Its metadata. Null removes a key, and those that are not named are left alone.'),
    timeout: timeLimit.default(900).describe('Seconds for each wait.'),
    state: z
      .enum(['running', 'stopped', 'present', 'absent'])
      .default('running')
      .describe('`present` leaves the power as it is, and `absent` deletes the server with its disk.'),
  })
  .superRefine(requiring('flavor', 'ports', 'image'));

export type ServerParams = z.output<typeof serverParams>;
