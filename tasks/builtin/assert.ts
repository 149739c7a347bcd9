import * as z from 'zod';
import { anyValue, flag, isUnknown, NotYet, oneOrMany } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';

export default defineHarmlessAction({
  name: 'assert',
  summary: 'Fails unless every condition holds.',
  description: 'A condition that hangs on a change not yet applied defers the task.',
  example: "- assert:\n    that: groups['all'] | length is odd\n    fail_msg: etcd needs an odd number of members",
  returns: {
    msg: 'The message of success or failure.',
    assertion: 'On failure, the first condition that was false.',
    evaluated_to: 'On failure, false.',
  },
  params: z.strictObject({
    that: oneOrMany(z.union([z.string(), z.boolean()])).describe('Conditions, written as for `when`.'),
    fail_msg: anyValue.optional().describe('The message when one is false.'),
    success_msg: anyValue.optional().describe('The message when all hold.'),
    quiet: flag.default(false).describe('Accepted for Ansible playbooks: success is always brief.'),
  }),
  aliases: { msg: 'fail_msg' },
  unrenderedParams: ['that'],
  affects: 'nothing',
  async run(params, ctx) {
    for (const assertion of params.that) {
      const holds = await ctx.playbook.test(assertion);
      if (isUnknown(holds)) throw new NotYet(`"${assertion}" is not known yet`);
      if (holds) continue;
      const msg = params.fail_msg ?? 'Assertion failed';
      return { failed: true, msg, hint: `This is false: ${assertion}`, assertion, evaluated_to: false };
    }
    return { msg: params.success_msg ?? 'All assertions passed' };
  },
});
