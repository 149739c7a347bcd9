// The few action plugins that do little more than choose a module or find a file, so that their modules can be used.
import { z } from 'zod';
import type { HostReader } from '../../lib/clients/host/index.ts';
import { isLocal } from '../../lib/clients/host/index.ts';
import { withoutBuiltin } from '../../lib/common/ansible-modules.ts';
import type { ReadContext, Vars } from '../../lib/sdk/index.ts';
import { IchorError, oneOrMany } from '../../lib/sdk/index.ts';

export interface Forwarding {
  /** The module, where only the plugin has the name. */
  usual?: string;
  /** Another module to run on this host. */
  module?(args: Vars, host: HostReader): Promise<string | undefined>;
  args?(args: Vars, ctx: ReadContext): Promise<Vars>;
}

const dnf: Forwarding = {
  usual: 'ansible.legacy.dnf',
  async module({ use_backend: backend }, host) {
    const { stdout } = await host.run('readlink -f /usr/bin/dnf');
    return backend === 'dnf5' || stdout.includes('dnf5') ? 'ansible.legacy.dnf5' : undefined;
  },
};

const templates = oneOrMany(z.union([z.string(), z.strictObject({ path: z.string() }).transform(({ path }) => path)]));

async function definitionOf(template: unknown, ctx: ReadContext): Promise<string> {
  const { data: paths } = templates.safeParse(template);
  if (!paths)
    throw new IchorError('template takes paths, and no other delimiters', {
      hint: "Give definition, with lookup('template').",
    });
  const documents = await Promise.all(paths.map((path) => ctx.renderFile(ctx.findFile(path, 'templates'))));
  return documents.join('\n---\n');
}

/** `template` is rendered here. On the controller, files are sought as those of `copy` are. */
const kubernetes: Forwarding = {
  async args({ template, ...args }, ctx) {
    const isFile = (name: string): boolean => typeof args[name] === 'string' && !args[name].includes('://');
    const files = (await isLocal(ctx)) ? ['src', 'kubeconfig'].filter(isFile) : [];
    const found = Object.fromEntries(files.map((name) => [name, ctx.findFile(String(args[name]))]));
    return { ...args, ...found, ...(template !== undefined && { definition: await definitionOf(template, ctx) }) };
  },
};

export function forwardingFor(action: string): Forwarding | undefined {
  const name = withoutBuiltin(action);
  if (name === 'dnf' || name === 'yum') return dnf;
  // It is asked for only where `systemd` cannot do the work.
  if (name === 'service') return {};
  return /^kubernetes\.core\.(k8s|helm)/.test(name) ? kubernetes : undefined;
}
