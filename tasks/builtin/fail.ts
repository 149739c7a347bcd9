import * as z from 'zod';
import { UNKNOWN_TEXT } from '../../lib/common/values.ts';
import { anyValue, isUnknown } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';

export default defineHarmlessAction({
  name: 'fail',
  summary: 'Fails the host with a message.',
  example: '- fail:\n    msg: Set cluster_name in the inventory\n  when: cluster_name is not defined',
  returns: { msg: 'The message.' },
  params: z.strictObject({ msg: anyValue.optional().describe('Why. Default: `Failed as requested from task`.') }),
  affects: 'nothing',
  async run({ msg = 'Failed as requested from task' }) {
    return { failed: true, msg: isUnknown(msg) ? UNKNOWN_TEXT : msg };
  },
});
