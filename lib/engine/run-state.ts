import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Lease } from '../lock/lock.ts';
import type { SecretsFolder } from '../secrets/types.ts';
import { RunCache } from './context/cache.ts';
import { noCounts } from './model/events.ts';
import type { RunOptions } from './model/options.ts';
import type { Run, UpwardCalls } from './model/run.ts';
import { outlineOf } from './outline/outline.ts';
import { lookupEnvironmentOf } from './scope/lookups.ts';
import { VariableStore } from './scope/variables.ts';

/** Opens a run, which must be closed. */
export function openRun(options: RunOptions, upward: UpwardCalls): Run & { close(): Promise<void> } {
  const cache = new RunCache();
  const queues = new Map<unknown, LimitFunction>();
  const contests = new Map<string, () => void>();
  const folders = new Map<string, SecretsFolder>();
  const leases = new Set<Lease>();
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

  const run: Run = {
    ...upward,
    options,
    outline: outlineOf(options.playbook),
    variables: new VariableStore(options, (frame) => lookupEnvironmentOf(options, stop.signal, frame)),
    cache,
    forks: pLimit(options.forks),
    signal: stop.signal,

    failedHosts: new Set(),
    counts: new Map(),
    inFlight: new Set(),
    notes: new Set(),
    passedOver: new Set(),
    claims: new Map(),
    planned: new Map(),
    answers: new Map(),
    findings: [],
    managed: [],
    started: options.selection.startAtTask === undefined,
    incomplete: false,
    assumesAdoption: false,
    failedOutage: undefined,

    inTurn(key, job, width = 1) {
      const queue = queues.get(key) ?? pLimit(width);
      queues.set(key, queue);
      return queue(job);
    },
    onResource(id, job) {
      contests.get(id)?.();
      const contested = new Promise<void>((resolve) => contests.set(id, resolve));
      return run.inTurn(`id ${id}`, () => job(contested));
    },
    secrets(cluster) {
      const folder = folders.get(cluster) ?? options.openSecrets(cluster);
      folders.set(cluster, folder);
      return folder;
    },
    async lock(cluster) {
      const lease = await run.secrets(cluster).lock();
      if (leases.has(lease)) return;
      leases.add(lease);
      lease.signal.addEventListener('abort', () => stop.abort(lease.signal.reason));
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
      await cache.close();
      for (const folder of folders.values()) await folder.unlock();
    },
  });
}
