import { z } from 'zod';
import type { HostReader } from '../../lib/clients/host/index.ts';
import { defineTask, HandOver, IchorError } from '../../lib/sdk/index.ts';
import { AS_ADMINISTRATOR } from './support/command.ts';
import { text } from './support/params.ts';
import { APT_ALIASES, aptShape } from './system/apt-params.ts';
import { packageTask } from './system/packages.ts';

const MANAGERS = ['dnf', 'yum', 'zypper', 'pacman', 'apk'];

const params = z.strictObject({
  ...aptShape,
  use: text.default('auto').describe("On a host without apt, Ansible's module for the job. Default: the host decides."),
});

async function otherManager(host: HostReader, { use }: z.output<typeof params>): Promise<Error> {
  const found = await host.output(
    'find the package manager',
    `${AS_ADMINISTRATOR}for m in ${MANAGERS.join(' ')}; do command -v $m >/dev/null && exec printf $m; done; :`,
  );
  const manager = use === 'auto' ? found : use;
  return manager
    ? new HandOver(`${host.name} has no apt-get`, manager, ['use'])
    : new IchorError(`${host.name} has no package manager that is known`, { hint: 'Name its module with use.' });
}

export default defineTask({
  name: 'package',
  summary: "Packages on the host, with the host's own package manager.",
  description: "It works as `apt` does. A host without apt needs Ansible's own modules, and so `--ansible-modules`.",
  example: '- package:\n    name: [curl, open-iscsi]\n    state: present',
  params,
  aliases: APT_ALIASES,
  ...packageTask(otherManager),
});
