import { basename } from 'node:path';
import { IchorError, problemsOf } from '../../common/errors.ts';
import { holdClusters } from '../context/cluster.ts';
import { type Counts, noCounts, STATUSES } from '../model/events.ts';
import type { RunOptions } from '../model/options.ts';
import { planOf, type SavedPlan } from '../reconcile/saved-plan.ts';
import { removeManaged } from '../remove/destroy.ts';
import { Run } from '../run-state.ts';
import { unlessStalled } from './deadlock.ts';
import { runPlay } from './play.ts';

export interface RunResult {
  verdict: 'done' | 'failed' | 'drift' | 'interrupted';
  /** What a dry run found. */
  findings: SavedPlan;
}

async function runPlays(run: Run): Promise<boolean> {
  const { playbook, destroy, signal } = run.options;
  for (const play of playbook.plays) if (!(await runPlay(run, play))) break;
  if (run.failedHosts.size > 0) return false;
  return destroy && !signal.aborted ? removeManaged(run) : true;
}

async function succeeds(run: Run): Promise<boolean> {
  try {
    return await unlessStalled(run, runPlays(run));
  } catch (error) {
    if (!(error instanceof IchorError) || run.counts.size + run.inFlight.size === 0) throw error;
    // Something may have been changed by now, so this is a failed run and not one that could not start.
    for (const problem of problemsOf(error)) run.options.emit({ event: 'error', ...problem });
    return false;
  }
}

function recap(run: Run): Counts {
  const totals = noCounts();
  for (const counts of run.counts.values()) for (const status of STATUSES) totals[status] += counts[status];
  const hosts = Object.fromEntries(run.counts);
  run.options.emit({ event: 'recap', ...totals, check: run.options.check, hosts, notes: [...run.notes] });
  return totals;
}

/** Runs a playbook that has been validated. Throws only if it could not start. */
export async function runPlaybook(options: RunOptions): Promise<RunResult> {
  const run = new Run(options);
  const announce = (): void => options.emit({ event: 'interrupt', inFlight: [...run.inFlight] });
  options.signal.addEventListener('abort', announce);
  try {
    const clusters = await holdClusters(run);
    const succeeded = await succeeds(run);
    const totals = recap(run);
    const command = options.destroy ? 'destroy' : 'run';
    const findings = planOf({ command, playbook: basename(options.playbook.file), clusters }, run.findings);
    if (options.signal.aborted) return { verdict: 'interrupted', findings };
    if (!succeeded) return { verdict: 'failed', findings };
    // A task that had to be deferred was not shown to be free of drift.
    const drifted = options.check && options.failOnDrift && totals.changed + totals.deferred > 0;
    return { verdict: totals.held > 0 || drifted ? 'drift' : 'done', findings };
  } finally {
    options.signal.removeEventListener('abort', announce);
    await run.close();
  }
}
