// What comes between a run's first change and its first write: the plan of the rest, one question, and the lock.

import type { Change } from '../../sdk/change.ts';
import { clusterName } from '../context/cluster.ts';
import { lockStoresOf } from '../context/lock-stores.ts';
import { toleratesFailures } from '../model/frame.ts';
import type { Halt, Invocation, Resource, Run } from '../model/run.ts';
import { consentToPlan } from './consent.ts';
import { outageOf } from './outage.ts';

const REFUSED: Halt = { status: 'deferred', reason: 'the run stops, since another part of it fails' };

async function planTheRest(invocation: Invocation): Promise<void> {
  const { run } = invocation;
  const forecast = await run.rehearse(invocation);
  run.signal.throwIfAborted();
  const isFirst = run.forecast === undefined;
  run.forecast = { ...forecast, at: run.journal.length };
  const { refusals, foreseen } = forecast;
  if (refusals.length > 0 || (isFirst && (await hasFailedAlready(run)))) {
    run.halt = { ...REFUSED, refusals };
    return;
  }
  const changes = foreseen.flatMap(({ event }) => event.changes.filter(({ obstacle }) => !obstacle));
  if (!(await consentToPlan(run, changes))) run.halt = { status: 'held', reason: 'the plan was declined' };
}

/** Whether a host has met a failure that a dry run meets too. One that only gave up waiting leaves the others to go on. */
async function hasFailedAlready(run: Run): Promise<boolean> {
  const { catalog } = run.options;
  for (const { step, hostFrames, result } of run.journal) {
    for (const { host, frame } of hostFrames) {
      if (!result.failures.has(host) || !run.failedHosts.has(host) || toleratesFailures(frame.play)) continue;
      if (catalog.foresight(await catalog.load(step.module)) === 'none') continue;
      if ((await run.observe({ run, host, step, frame, purpose: 'observe' })).error !== undefined) return true;
    }
  }
  return false;
}

/** Destroy lists all its work by itself, and tasks that act on hosts go one by one, as in Ansible. */
function isPlannedAhead({ invocation: { run }, definition }: Resource): boolean {
  return run.plansAhead && run.options.catalog.foresight(definition) !== 'none';
}

/** Plans the rest of the run, unless that has been done. Gives why the run ends here, if it does. */
export async function lookAhead(resource: Resource): Promise<Halt | undefined> {
  const { invocation } = resource;
  const { run } = invocation;
  if (!isPlannedAhead(resource)) return run.halt;
  await run.queue('first write')(async () => {
    const { forecast, journal, halt } = run;
    if (halt || (forecast && !(forecast.inDoubt && forecast.at < journal.length))) return;
    await planTheRest(invocation);
  });
  return run.halt;
}

/** Takes the cluster's lock at its target, and plans again: another run may have ended just before. */
async function lockAndLookAgain(resource: Resource, cluster: string): Promise<boolean> {
  const { invocation } = resource;
  const { run } = invocation;
  try {
    const locks = await lockStoresOf(run, cluster);
    if (locks.length === 0) return false;
    await run.lock(cluster);
    for (const { store } of locks) await run.lockTarget(store, cluster);
    run.cache.forgetReads();
    if (isPlannedAhead(resource)) await planTheRest(invocation);
  } catch (error) {
    run.signal.throwIfAborted();
    run.halt = { ...REFUSED, error };
  }
  return true;
}

/** Holds the lock of the resource's cluster. Says whether it was taken after `since`, so that what was seen then is stale. */
export async function lockCluster(resource: Resource, changes: readonly Change[], since: number): Promise<boolean> {
  const { invocation, definition } = resource;
  const { run, purpose } = invocation;
  // Of the tasks that act on hosts, only one that takes a node down is the cluster's business.
  if (run.options.check || (run.options.catalog.foresight(definition) === 'none' && !outageOf(changes))) return false;
  if (purpose === 'remove' && definition.lifetime === 'credential') {
    // The lock could not be released without it.
    await run.releaseTargets();
    return false;
  }
  const cluster = await clusterName(invocation);
  if (cluster === undefined) return false;
  const takenAt = await run.cache.shared(`lock of ${cluster}`, () =>
    run.queue('first write')(async () =>
      !run.halt && (await lockAndLookAgain(resource, cluster)) ? performance.now() : 0,
    ),
  );
  return takenAt > since;
}
