import { z } from 'zod';
import { defineTask, flag } from '../../lib/sdk/index.ts';
import { given } from './support/params.ts';
import { unitEnabled, unitName, unitState, unitTask } from './system/unit.ts';

const params = z
  .strictObject({
    name: unitName.optional().describe('The unit. Without an ending it is a service.'),
    state: unitState,
    enabled: unitEnabled,
    masked: flag.optional().describe('Whether it cannot be started at all.'),
    daemon_reload: flag.default(false).describe('Have systemd read its files again first. That counts as no change.'),
    daemon_reexec: flag.default(false).describe('Have systemd start itself again first. Nor does that.'),
    scope: z
      .enum(['system', 'user', 'global'])
      .default('system')
      .describe("Whose manager: the system's, the user's, or all users'."),
    no_block: flag.default(false).describe('Do not wait for the unit to start or stop.'),
    force: flag.default(false).describe('Replace links that are in the way.'),
  })
  .refine(
    ({ name, state, enabled, masked }) => name !== undefined || given(state, enabled, masked) === 0,
    'state, enabled and masked need name',
  )
  .refine(
    ({ name, daemon_reload, daemon_reexec }) => name !== undefined || daemon_reload || daemon_reexec,
    'give name or daemon_reload',
  );

export default defineTask({
  name: 'systemd',
  summary: 'A systemd unit on the host: running or not, now and at boot.',
  description:
    "It is also called `systemd_service`. On a cluster's node, restarting or stopping k3s, RKE2 or the network needs `--allow restart`.",
  example: '- systemd:\n    name: fstrim.timer\n    state: started\n    enabled: true',
  params,
  aliases: { service: 'name', unit: 'name', 'daemon-reload': 'daemon_reload', 'daemon-reexec': 'daemon_reexec' },
  ...unitTask<z.output<typeof params>>(),
});
