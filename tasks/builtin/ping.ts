import * as z from 'zod';
import { readHost } from '../../lib/clients/host/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { text } from './support/params.ts';

export default defineHarmlessAction({
  name: 'ping',
  summary: 'Checks that a command can be run on the host.',
  description: 'It tries once. `wait_for_connection` waits for a host that is starting.',
  example: '- ping:',
  returns: { ping: 'What `data` says.' },
  params: z.strictObject({ data: text.default('pong').describe('What to answer.') }),
  affects: 'nothing',
  async run({ data }, ctx) {
    await (await readHost(ctx)).output('run a command', ':');
    return { ping: data };
  },
});
