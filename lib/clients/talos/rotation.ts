// The record of a change of authority that is under way. It holds the new key before any node does.
import * as z from 'zod';
import { parseQuietly } from '../../common/quiet-yaml.ts';
import { IchorError } from '../../sdk/index.ts';

export const ROTATION_FILE = 'talos-rotation.json';
export const AUTHORITIES = ['talos', 'kubernetes'] as const;
export type Authority = (typeof AUTHORITIES)[number];

const schema = z.object({
  version: z.literal(1),
  authority: z.enum(AUTHORITIES),
  generation: z.int(),
  /** What all nodes are being brought to: accept the next, issue from it, and drop the former. */
  phase: z.enum(['accept', 'issue', 'drop']),
  former: z.base64(),
  next: z.object({ crt: z.base64(), key: z.base64() }),
});

export type Rotation = z.output<typeof schema>;

export function parseRotation(text: string, where: string): Rotation {
  const parsed = schema.safeParse(parseQuietly(text));
  if (parsed.success) return parsed.data;
  throw new IchorError(`${where} is damaged, or from a newer ichor`, {
    hint: 'It holds a key that nodes may already use. Restore it from the folder "aside" beside it, or upgrade ichor.',
  });
}

export function inUseDuring({ phase, former, next }: Rotation): string[] {
  return { accept: [former], issue: [former, next.crt], drop: [next.crt] }[phase];
}
