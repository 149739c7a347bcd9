// `async` and `poll`.
import { randomBytes } from 'node:crypto';
import { isUnknown } from '../../common/values.ts';
import type { Job } from '../../sdk/context.ts';
import { contextsFor } from '../context/context.ts';
import { withKeywords } from '../model/frame.ts';
import type { Outcome } from '../model/outcome.ts';
import type { Invocation } from '../model/run.ts';
import { numberSetting } from '../scope/evaluate.ts';
import { invoke } from './invoke.ts';

const USUAL_POLL_SECONDS = 15;

async function jobOf(invocation: Invocation): Promise<Job | undefined> {
  const seconds = await numberSetting(invocation, 'async', invocation.step.async);
  if (!seconds || (await contextsFor(invocation)).check) return undefined;
  const pollSeconds = (await numberSetting(invocation, 'poll', invocation.step.poll)) ?? USUAL_POLL_SECONDS;
  return { id: `j${randomBytes(8).toString('hex')}`, seconds, pollSeconds };
}

/** A task that cannot be left to run on its host is waited for, with `async` as its timeout. Its job is then over at once. */
export async function invokeAsJob(invocation: Invocation): Promise<Outcome> {
  const job = await jobOf(invocation);
  if (!job) return invoke(invocation);
  const { run, step, frame } = invocation;
  const definition = await run.options.catalog.load(step.module);
  if (definition.kind === 'action' && definition.detaches) return invoke({ ...invocation, job });
  const outcome = await invoke({ ...invocation, frame: withKeywords(frame, { timeout: job.seconds }) });
  if (isUnknown(outcome.result)) return outcome;
  const result = { ...outcome.result, ansible_job_id: job.id, started: true, finished: true };
  await run.cache.shared(`job ${job.id}`, () => ({ ...result, changed: outcome.status === 'changed' }));
  return { ...outcome, result };
}
