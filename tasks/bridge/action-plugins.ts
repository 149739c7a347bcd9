import type { HostReader } from '../../lib/clients/host/index.ts';
import { isLocal } from '../../lib/clients/host/index.ts';
import type { ReadContext, Vars } from '../../lib/sdk/index.ts';
// The few action plugins that do little more than choose a module or find a file, so that their modules can be used.

export interface Forwarding {
  /** Parameters that only the plugin understands. */
  refused?: readonly string[];
  /** Another module to run on this host. */
  module?(args: Vars, host: HostReader): Promise<string | undefined>;
  args?(args: Vars, ctx: ReadContext): Promise<Vars>;
}

const dnf: Forwarding = {
  async module({ use_backend: backend }, host) {
    const { stdout } = await host.run('readlink -f /usr/bin/dnf');
    return backend === 'dnf5' || stdout.includes('dnf5') ? 'ansible.legacy.dnf5' : undefined;
  },
};

/** On the controller its files are sought as those of `copy` are. */
const kubernetes: Forwarding = {
  refused: ['template'],
  async args(args, ctx) {
    if (!(await isLocal(ctx))) return args;
    const isFile = (name: string): boolean => typeof args[name] === 'string' && !args[name].includes('://');
    return {
      ...args,
      ...Object.fromEntries(
        ['src', 'kubeconfig'].filter(isFile).map((name) => [name, ctx.findFile(String(args[name]))]),
      ),
    };
  },
};

export function forwardingFor(action: string): Forwarding | undefined {
  const name = action.replace(/^ansible\.(builtin|legacy)\./, '');
  if (name === 'dnf' || name === 'yum') return dnf;
  // It is asked for only where `systemd` cannot do the work.
  if (name === 'service') return {};
  return /^kubernetes\.core\.(k8s|helm)/.test(name) ? kubernetes : undefined;
}
