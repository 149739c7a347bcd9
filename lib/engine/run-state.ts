import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import { type Lease, type LockWait, thisRun } from '../lock/lock.ts';
import { targetLock } from '../lock/target-lock.ts';
import type { SecretsFolder } from '../secrets/types.ts';
import { RunCache } from './context/cache.ts';
import { noCounts } from './model/events.ts';
import type { RunOptions } from './model/options.ts';
import type { Run, UpwardCalls } from './model/run.ts';
import { gather } from './outline/gathering.ts';
import { outlineOf } from './outline/outline.ts';
import { lookupEnvironmentOf } from './scope/lookups.ts';
import { VariableStore } from './scope/variables.ts';

/** Opens a run, which must be closed. */
export function openRun(
  options: RunOptions,
  upward: UpwardCalls,
  rehearsal?: Run['rehearsal'],
): Run & { close(): Promise<void> } {
  const cache = new RunCache(rehearsal?.lender);
  const queues = new Map<unknown, LimitFunction>();
  const contests = new Map<string, () => void>();
  const folders = new Map<string, SecretsFolder>();
  const leases = new Set<Lease>();
  const targets = new Map<string, Promise<Lease>>();
  const warned = new Set<string>();

  const stop = new AbortController();
  // Every host in flight listens to it.
  setMaxListeners(0, stop.signal);
  const interrupt = (): void => {
    options.emit({ event: 'interrupt', inFlight: [...run.inFlight] });
    stop.abort(options.signal.reason);
  };
  if (options.signal.aborted) stop.abort(options.signal.reason);
  options.signal.addEventListener('abort', interrupt);

  const wait: LockWait = { waitMs: options.lockWaitMs, signal: stop.signal, onWait: (message) => run.warn(message) };
  const hold = (lease: Lease): void => {
    if (leases.has(lease)) return;
    leases.add(lease);
    lease.signal.addEventListener('abort', () => leases.has(lease) && stop.abort(lease.signal.reason));
  };

  const run: Run = {
    ...upward,
    options,
    outline: outlineOf(options.playbook),
    variables: new VariableStore(
      options,
      (frame) => lookupEnvironmentOf(run, frame),
      rehearsal,
      (...args) => gather(run, ...args),
    ),
    cache,
    forks: pLimit(options.forks),
    rehearsal,
    signal: stop.signal,

    folders,
    failedHosts: new Set(),
    counts: new Map(),
    inFlight: new Set(),
    notes: new Set(),
    passedOver: new Set(),
    claims: new Map(),
    planned: new Map(),
    absent: new Set(),
    parked: new Set(),
    answers: new Map(),
    findings: [],
    foreseen: [],
    journal: [],
    madeAhead: new Map(),
    managed: [],
    started: options.selection.startAtTask === undefined,
    incomplete: false,
    assumesAdoption: false,
    failedOutage: undefined,
    tookBack: false,
    plansAhead: false,
    forecast: undefined,
    halt: undefined,

    queue(key, width = 1) {
      const queue = queues.get(key) ?? pLimit(width);
      queues.set(key, queue);
      return queue;
    },
    onResource(id, job) {
      contests.get(id)?.();
      const contested = new Promise<void>((resolve) => contests.set(id, resolve));
      return run.queue(`id ${id}`)(() => job(contested));
    },
    secrets(cluster) {
      const folder = folders.get(cluster) ?? options.openSecrets(cluster);
      folders.set(cluster, folder);
      return folder;
    },
    lock: async (cluster) => hold(await run.secrets(cluster).lock(wait)),
    async lockTarget(store, cluster) {
      const taking = targets.get(store.place) ?? targetLock(store, cluster, wait).acquire(thisRun());
      targets.set(store.place, taking);
      hold(await taking);
    },
    async releaseTargets() {
      for (const taking of targets.values()) {
        const lease = await taking.catch(() => undefined);
        if (lease && leases.delete(lease)) await lease.release();
      }
    },
    requireGoing(): void {
      for (const lease of leases) if (!lease.isHeld()) stop.abort(lease.signal.reason);
      stop.signal.throwIfAborted();
    },
    report(event): void {
      const counts = run.counts.get(event.host) ?? noCounts();
      counts[event.status] += 1;
      run.counts.set(event.host, counts);
      options.emit(event);
    },
    warn(message): void {
      if (warned.has(message)) return;
      warned.add(message);
      options.emit({ event: 'warning', message });
    },
  };

  return Object.assign(run, {
    async close(): Promise<void> {
      options.signal.removeEventListener('abort', interrupt);
      await run.releaseTargets();
      await cache.close();
      for (const folder of folders.values()) await folder.unlock();
    },
  });
}
