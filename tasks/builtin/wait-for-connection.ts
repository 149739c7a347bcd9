import * as z from 'zod';
import { HostTimeout, readHost } from '../../lib/clients/host/index.ts';
import { LoginRefused } from '../../lib/clients/ssh/index.ts';
import { defineAction, NotYet, seconds } from '../../lib/sdk/index.ts';
import { poll, waitParams } from './support/waiting.ts';

export default defineAction({
  name: 'wait_for_connection',
  summary: 'Waits until commands can be run on the host.',
  description:
    'It waits out a refused login too, since a new machine installs its keys while it boots. ' +
    'A refused host key fails at once. A dry run skips it.',
  example: '- wait_for_connection:\n    timeout: 300',
  returns: { elapsed: 'How many seconds it took.' },
  params: z.strictObject({ timeout: seconds.default(600).describe('The most seconds to wait.'), ...waitParams }),
  affects: 'nothing',
  async run(params, ctx) {
    const host = await readHost(ctx);
    return poll(ctx, `a connection to ${host.name}`, params, async () => {
      await host.output('run a command', ':', { timeoutMs: params.connect_timeout * 1000 }).catch((error: unknown) => {
        const mayPass = error instanceof LoginRefused || error instanceof HostTimeout;
        throw mayPass ? new NotYet(error.message, { hint: error.hint }) : error;
      });
      return {};
    });
  },
});
