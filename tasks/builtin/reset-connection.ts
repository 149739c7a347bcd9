import { z } from 'zod';
import { hangUp } from '../../lib/clients/host/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
export default defineHarmlessAction({
  name: 'reset_connection',
  summary: 'Has the next task log in to the host afresh.',
  description: "It is what `meta: reset_connection` runs. A new login sees its user's new groups.",
  example: '- meta: reset_connection',
  params: z.strictObject({}),
  affects: 'nothing',
  async run(_params, ctx) {
    await hangUp(ctx);
    return {};
  },
});
