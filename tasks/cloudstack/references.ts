import { goesBy, missing } from '../../lib/clients/cloudstack/index.ts';
import type { ReadContext } from '../../lib/sdk/index.ts';
import { mayBeMissing } from '../shared/may-be-missing.ts';
import { groupId, keypairId } from './ownership.ts';

const IDS = { keypair: keypairId, 'security group': groupId };

/** Finds what another task makes. Gives undefined in a dry run in which an earlier task would have made it. */
export async function requireNamed<Item extends { id?: string; name: string }>(
  ctx: ReadContext,
  kind: keyof typeof IDS,
  reference: string,
  items: readonly Item[],
): Promise<Item | undefined> {
  const found = items.find((item) => goesBy(item, reference));
  if (found || mayBeMissing(ctx, IDS[kind](reference))) return found;
  throw missing(kind, reference, items);
}
