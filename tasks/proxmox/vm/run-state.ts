import pLimit, { type LimitFunction } from 'p-limit';
import type { ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { remember } from '../../../lib/common/values.ts';
import { Waves } from './waves.ts';

/** What the VM tasks of one run know of each other's work on one Proxmox cluster. */
class RunState {
  /** The name for which each id is spoken. */
  readonly claims = new Map<number, string>();
  /** The VMs whose mark has been checked, each with its cluster and kind. */
  readonly proven = new Map<number, string>();
  /** The VMs that this run made. */
  readonly made = new Set<number>();
  /** The VMs that this run started. */
  readonly booted = new Set<number>();
  /** The storages that each node is known to have to itself. */
  readonly unshared = new Set<string>();
  readonly #waves = new Map<string, Waves>();
  readonly #queues = new Map<string, LimitFunction>();

  wavesOn(node: string): Waves {
    return remember(this.#waves, node, () => new Waves());
  }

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

/**
 * Proxmox waits ten seconds for a storage's lock, and a volume holds it for well under one. A shared storage's lock is
 * the cluster's, which is tried only once a second and in no order, so fewer may wait for it.
 */
const AT_ONCE = { unshared: 12, shared: 4, copies: 4 };

type Storages = readonly (string | undefined)[];

async function inTurns<T>(
  pve: ProxmoxReader,
  node: string,
  storages: Storages,
  copies: boolean,
  work: () => Promise<T>,
): Promise<T> {
  const state = await runState(pve);
  const names = [...new Set(storages)].filter((name) => name !== undefined).sort();
  const places = names.map((name) =>
    state.unshared.has(name)
      ? { key: `${name} ${node}`, width: AT_ONCE.unshared }
      : { key: name, width: AT_ONCE.shared },
  );
  // Turns are always taken in one order, so that two VMs cannot wait for each other.
  const turns = [
    ...(copies ? places.map(({ key }) => ({ key: `copies ${key}`, width: AT_ONCE.copies })) : []),
    ...places.map(({ key, width }) => ({ key: `storage ${key}`, width })),
  ];
  const take = ([turn, ...rest]: typeof turns): Promise<T> => {
    pve.ctx.signal.throwIfAborted();
    return turn ? state.inTurn(turn.key, turn.width, () => take(rest)) : work();
  };
  return take(turns);
}

/** Runs work that makes or frees volumes on these storages of a node. */
export function allocating<T>(
  pve: ProxmoxReader,
  node: string,
  storages: Storages,
  work: () => Promise<T>,
): Promise<T> {
  return inTurns(pve, node, storages, false, work);
}

/** The same for work that also fills them, of which more at once would only be slower. */
export function copying<T>(pve: ProxmoxReader, node: string, storages: Storages, work: () => Promise<T>): Promise<T> {
  return inTurns(pve, node, storages, true, work);
}
