// All that the rest of ichor knows of the engine.
import type { RunOptions, SessionOptions } from './model/options.ts';
import type { UpwardCalls } from './model/run.ts';
import { rehearse } from './rehearse.ts';
import { prune } from './remove/prune.ts';
import { openRun } from './run-state.ts';
import { type Session, sessionOf } from './session.ts';
import { runTask } from './task/run-task.ts';
import { type RunResult, walkPlaybook } from './walk/playbook.ts';
import { promptedVariables } from './walk/prompts.ts';

export { type Counts, type RunEvent, STATUSES, type Status, type TaskEvent } from './model/events.ts';
export type { Catalog, Foresight, RunOptions, Selection, SessionOptions, Terminal } from './model/options.ts';
export type { SavedPlan } from './model/plan.ts';
export type { ClusterNode } from './nodes.ts';
export { parseAllowances } from './reconcile/consent.ts';
export { parsePlan, planDifferences } from './reconcile/saved-plan.ts';
export type { PlayListing, Session, TaskUse } from './session.ts';
export { validatePlaybook } from './validate/index.ts';

const upward: UpwardCalls = {
  observe: (invocation) => runTask({ ...invocation, purpose: 'observe' }),
  prune,
  rehearse: (invocation) => rehearse(invocation, upward),
};

const NO_FLAGS = {
  destroy: false,
  diff: false,
  failOnDrift: false,
  forks: 1,
  verbosity: 0,
  allow: [],
  replace: [],
  lockWaitMs: 0,
};

function walk(run: ReturnType<typeof openRun>): Promise<RunResult> {
  return walkPlaybook(run).finally(run.close);
}

/** Runs a playbook that has been validated. Throws only if it could not start. */
export async function runPlaybook(options: RunOptions): Promise<RunResult> {
  return walk(openRun(options, upward));
}

/** A dry run that `check_mode: false` cannot turn into a real one, and that defers commands. */
export async function rehearsePlaybook(options: SessionOptions, forks: number): Promise<RunResult> {
  return walk(openRun({ ...options, ...NO_FLAGS, forks, check: true }, upward, { guesses: 0 }));
}

export function openSession(options: SessionOptions): Session {
  return sessionOf(openRun({ ...options, ...NO_FLAGS }, upward));
}

/** Asks what the plays' `vars_prompt` ask, for the option `prompted`. */
export function askVariables(options: RunOptions): Promise<RunOptions['prompted']> {
  const run = openRun({ ...options, check: true }, upward);
  return promptedVariables(run).finally(run.close);
}
