import * as z from 'zod';
import { IchorError, type ReadContext, type WriteContext } from '../../../lib/sdk/index.ts';

const FILE = 'talos-bootstrap.json';

const schema = z.object({
  version: z.literal(1),
  /** `requested` is written before the call, so that no later run asks another node. */
  state: z.enum(['requested', 'done']),
  node: z.string(),
  time: z.iso.datetime(),
  /** Identifies the snapshot that etcd was started from. */
  snapshot: z.string().optional(),
});

/** Empty disks cannot tell a new cluster from a lost one, so the bootstrap is written down beside the secrets. */
export type BootstrapRecord = z.output<typeof schema>;

export async function readRecord(ctx: ReadContext): Promise<BootstrapRecord | undefined> {
  const secrets = await ctx.secrets();
  const text = await secrets.read(FILE);
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch (cause) {
    throw new IchorError(`${secrets.location(FILE)} is damaged, or from a newer ichor`, {
      hint: 'While the control planes are running it can be removed, and the next run writes it again.',
      cause,
    });
  }
}

export async function writeRecord(ctx: WriteContext, record: Omit<BootstrapRecord, 'version' | 'time'>): Promise<void> {
  const whole: BootstrapRecord = { version: 1, ...record, time: new Date().toISOString() };
  await (await ctx.secrets()).write(FILE, `${JSON.stringify(whole, null, 2)}\n`);
}
