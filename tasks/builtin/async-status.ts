import { z } from 'zod';
import { readHost, writeHost } from '../../lib/clients/host/index.ts';
import type { ActionResult } from '../../lib/sdk/index.ts';
import { defineAction } from '../../lib/sdk/index.ts';
import { forgetJob, jobStatus } from './support/jobs.ts';
export default defineAction({
  name: 'async_status',
  summary: 'Says how a task with `async` and `poll: 0` is getting on.',
  example:
    '- async_status:\n    jid: "{{ started.ansible_job_id }}"\n  register: job\n  until: job is finished\n  retries: 60',
  returns: {
    finished: "Whether it has ended. If so, the result holds the task's own too.",
    ansible_job_id: 'As it was given.',
  },
  params: z.strictObject({
    jid: z
      .string()
      .regex(/^\w[\w.]*$/, 'it must be an ansible_job_id')
      .describe("The job's id."),
    mode: z.enum(['status', 'cleanup']).default('status').describe('`cleanup` removes what the host keeps of it.'),
  }),
  affects: 'nothing',
  async run({ jid, mode }, ctx) {
    if (mode === 'cleanup') return { ansible_job_id: jid, erased: await forgetJob(await writeHost(ctx), jid) };
    // The engine keeps the results of the tasks that it had to wait for.
    const waitedFor = await ctx.shared<ActionResult | undefined>(`job ${jid}`, () => undefined);
    return waitedFor ?? jobStatus(await readHost(ctx), jid);
  },
});
