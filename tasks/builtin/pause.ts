import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { flag, numeric, seconds } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { given, text } from './support/params.ts';
import { stopwatch } from './support/timing.ts';

export default defineHarmlessAction({
  name: 'pause',
  summary: 'Waits for a time, or for an answer at the terminal.',
  description: 'A dry run does not wait out a time. With no terminal, a prompt gives a warning and an empty answer.',
  example: '- pause:\n    seconds: 5\n- pause:\n    prompt: Which node comes next?\n  register: answer',
  returns: {
    user_input: 'What was typed.',
    delta: 'How many seconds it lasted.',
    start: 'When it began.',
    stop: 'When it ended.',
  },
  params: z
    .strictObject({
      seconds: seconds.optional().describe('How many seconds to wait.'),
      minutes: numeric(z.number().min(0).max(30_000)).optional().describe('How many minutes to wait.'),
      prompt: text.optional().describe('What to show. With no time given, the task waits for Enter.'),
      echo: flag.default(true).describe('Whether to show what is typed. A hidden answer is redacted from output.'),
    })
    .refine((params) => given(params.seconds, params.minutes) < 2, 'give seconds or minutes, not both'),
  affects: 'nothing',
  once: true,
  async run({ prompt, echo, ...time }, ctx) {
    const wait = time.minutes === undefined ? time.seconds : time.minutes * 60;
    const stop = stopwatch();
    let answer: string | undefined = '';
    if (wait === undefined) {
      answer = await ctx.playbook.prompt(prompt ?? 'Press Enter to continue', { hidden: !echo });
      if (answer === undefined) ctx.warn('pause did not wait for an answer, as there is no terminal.');
      else if (!echo) ctx.redact(answer);
    } else if (!ctx.check) {
      ctx.progress(prompt ?? `pausing for ${wait} s`);
      await sleep(wait * 1000, undefined, { signal: ctx.signal });
    }
    const { start, end, elapsed } = stop();
    const stdout = `Paused for ${elapsed} seconds`;
    return { user_input: answer ?? '', echo, start, stop: end, delta: elapsed, rc: 0, stdout, stderr: '' };
  },
});
