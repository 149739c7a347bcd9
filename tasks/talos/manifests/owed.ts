// Nothing in a cluster shows that its objects are behind its config, so that is written down beside the secrets.
import * as z from 'zod';
import { parseQuietly } from '../../../lib/common/quiet-yaml.ts';
import type { ReadContext, WriteContext } from '../../../lib/sdk/index.ts';

const FILE = 'kubernetes-manifests.json';
const PLANNED = 'change of Talos manifests';

/** `deletion`: the objects are up to date, but those that have left the manifests are still there. */
export type Owed = 'update' | 'deletion';

const schema = z.object({ owed: z.enum(['update', 'deletion']) }).catch({ owed: 'update' });

export async function noteOwed(ctx: WriteContext, owed: Owed | undefined): Promise<void> {
  const secrets = await ctx.secrets();
  await (owed ? secrets.write(FILE, `${JSON.stringify({ version: 1, owed })}\n`) : secrets.moveAside(FILE));
}

/** How a config's task tells a dry run of `upgrade-k8s` what it would have done. */
export function plannedNames(leaving: readonly string[]): string[] {
  return [PLANNED, ...leaving.map((name) => `${PLANNED}: ${name}`)];
}

export async function readOwed(ctx: ReadContext): Promise<{ owed: Owed | undefined; leaving: string[] }> {
  const planned = ctx.check ? [...ctx.planned].filter((name) => name.startsWith(PLANNED)) : [];
  if (planned.length > 0) return { owed: 'update', leaving: planned.map((name) => name.slice(PLANNED.length + 2)) };
  const text = await (await ctx.secrets()).read(FILE);
  return { owed: text === undefined ? undefined : schema.parse(parseQuietly(text)).owed, leaving: [] };
}
