import pLimit, { type LimitFunction } from 'p-limit';
import type { ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';

/** What the VM tasks of one run know of each other's work on one Proxmox cluster. */
class RunState {
  /** The name for which each id is spoken. */
  readonly claims = new Map<number, string>();
  /** The VMs whose mark has been checked, each with its cluster and kind. */
  readonly proven = new Map<number, string>();
  /** The VMs that this run started. */
  readonly booted = new Set<number>();
  readonly #queues = new Map<string, LimitFunction>();

  /** Runs at most `width` pieces of work under one key at a time. */
  inTurn<T>(key: string, width: number, work: () => Promise<T>): Promise<T> {
    const queue = this.#queues.get(key) ?? pLimit(width);
    this.#queues.set(key, queue);
    return queue(work);
  }
}

export function runState(pve: ProxmoxReader): Promise<RunState> {
  return pve.ctx.shared(`proxmox vms ${pve.server}`, () => new RunState());
}

/** Proxmox waits ten seconds for a storage's lock, so only a few may queue for it. */
const ALLOCATIONS_AT_ONCE = 4;

/** Runs work that makes or frees volumes on these storages. */
export async function allocating<T>(
  pve: ProxmoxReader,
  storages: readonly (string | undefined)[],
  work: () => Promise<T>,
): Promise<T> {
  const state = await runState(pve);
  // Turns are always taken in one order, so that two VMs cannot wait for each other.
  const [first, ...rest] = [...new Set(storages)].filter((name) => name !== undefined).sort();
  if (first === undefined) return work();
  return state.inTurn(`storage ${first}`, ALLOCATIONS_AT_ONCE, () => {
    pve.ctx.signal.throwIfAborted();
    return allocating(pve, rest, work);
  });
}
