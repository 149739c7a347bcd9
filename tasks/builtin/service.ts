import { z } from 'zod';
import { defineTask, flag, HandOver } from '../../lib/sdk/index.ts';
import { given, text } from './support/params.ts';
import { unitEnabled, unitName, unitState, unitTask } from './system/unit.ts';

const elsewhere = text.optional().describe("Only for Ansible's own module, on a host without systemd.");

const params = z
  .strictObject({
    name: unitName.describe('The service.'),
    state: unitState,
    enabled: unitEnabled,
    daemon_reload: flag.default(false).describe('Have systemd read its files again first.'),
    use: z
      .enum(['auto', 'systemd', 'systemd_service', 'service', 'sysvinit'])
      .default('auto')
      .describe('Accepted for Ansible playbooks: the host decides.'),
    arguments: elsewhere,
    pattern: elsewhere,
    runlevel: elsewhere,
    sleep: elsewhere,
  })
  .refine(({ state, enabled }) => given(state, enabled) > 0, 'give state or enabled');

export default defineTask({
  name: 'service',
  summary: 'A service on the host: running or not, now and at boot.',
  description:
    "It works as `systemd` does. A host without systemd needs Ansible's own module, and so `--ansible-modules`.",
  example: '- service:\n    name: chrony\n    state: started\n    enabled: true',
  params,
  aliases: { args: 'arguments', 'daemon-reload': 'daemon_reload' },
  ...unitTask<z.output<typeof params>>(
    (host) => new HandOver(`${host} does not run systemd`, 'service', ['use', 'daemon_reload']),
  ),
});
