import type { ReadContext } from '../../../lib/sdk/index.ts';

/**
 * Every node sees the same file on a shared storage, so the first node to come to it acts for all. Their tasks have
 * different ids, since whether a storage is shared is not known when ids are given.
 */
export interface Turn {
  node: string | undefined;
  outcome?: 'done' | 'failed';
}

export function turnFor(ctx: ReadContext, volid: string, node: string | undefined): Promise<Turn> {
  return ctx.shared(`proxmox iso ${volid} ${ctx.check} ${ctx.removing}`, () => ({ node }));
}

/** Whether another node is to act, or has tried to. Once it has succeeded, any later difference is each node's own. */
export function isAnothers(turn: Turn, node: string | undefined): boolean {
  return turn.node !== node && turn.outcome !== 'done';
}

/** Runs a step, and lets the other nodes know if it is the one whose turn it is and fails. */
export async function inTurn<T>(turn: Turn, node: string | undefined, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    if (turn.node === node) turn.outcome = 'failed';
    throw error;
  }
}
