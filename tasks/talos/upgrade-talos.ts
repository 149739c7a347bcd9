import * as z from 'zod';
import { type Change, defineTask, IchorError } from '../../lib/sdk/index.ts';
import { refuseBadStep } from '../kubernetes/maintenance/version-step.ts';
import { nodeDefaults, nodeParams, ownMember } from './cluster/members.ts';
import { connect, eventually, reachOurs, throughReboot } from './cluster/reach.ts';
import { describeInstaller, installer, isSigned, refuseUnsupportedPair } from './cluster/versions.ts';
import { componentsOf } from './config/components.ts';
import { refuseOtherSigning } from './config/hardware.ts';

interface Image {
  version: string | undefined;
  schematic: string | undefined;
}

const resourceOf = (name: string): string => `Talos on ${name}`;

function plan({ name, installer }: { name: string; installer: string }, running: Image): Change[] {
  const wanted = describeInstaller(installer);
  return (['version', 'schematic'] as const)
    .filter((field) => wanted[field] !== running[field])
    .map((field) => {
      const [from, to] = [running[field], wanted[field]];
      return { action: 'update', resource: resourceOf(name), field, from, to, risk: 'restart', machine: name };
    });
}

export default defineTask({
  name: 'upgrade-talos',
  summary: "A node that runs this installer's version of Talos and its extensions.",
  description:
    'Nodes are upgraded in the order of the hosts, under the guard of `apply-talos-config`. Data and ' +
    'etcd membership stay. A downgrade, a skipped minor, and a version that cannot run the present Kubernetes are refused.',
  example: `- upgrade-talos:
    address: 192.0.2.11
    control_planes: [192.0.2.11]
    installer: ghcr.io/siderolabs/installer:v1.12.11`,
  returns: { version: 'The version that the node runs.', schematic: "The Image Factory's id for it, or null." },
  params: z.strictObject({ ...nodeParams, installer: installer.describe('The installer image.') }),
  defaultsFrom: nodeDefaults,
  lifetime: 'inside',
  needsMachine: true,
  joinsOutage: true,
  id: ({ name }) => resourceOf(name),
  plan: (params, running: Image) => plan(params, running),

  async observe(params, ctx): Promise<Image> {
    const { node } = await reachOurs(await connect(ctx), ownMember(params), params.timeout);
    const [version, schematic] = await eventually(ctx, `the version of ${params.name}`, params.timeout, () =>
      Promise.all([node.version(), node.schematic()]),
    );
    const { version: wanted = version } = describeInstaller(params.installer);
    if (wanted !== version) {
      refuseBadStep('Talos', params.name, version, wanted);
      for (const component of componentsOf(await node.config())) refuseUnsupportedPair(wanted, component.version);
    }
    if (!isSigned(params.installer)) {
      if (plan(params, { version, schematic }).length > 0)
        await refuseOtherSigning(node, params.name, params.installer);
    } else if (!(await node.secureBoot())) {
      ctx.warn(
        `${params.name} does not run under Secure Boot. To turn that on, rebuild it with --replace ${params.name}.`,
      );
    }
    return { version, schematic };
  },

  async apply(params, _work, ctx) {
    const [talos, member] = [await connect(ctx), ownMember(params)];
    ctx.progress(`pulling ${params.installer}`);
    await throughReboot(talos, member, params.timeout, (node) => talos.writer(ctx, node).upgrade(params.installer));
    const { node } = await reachOurs(talos, member, params.timeout);
    const running = { version: await node.version(), schematic: await node.schematic() };
    if (plan(params, running).length === 0) return;
    throw new IchorError(`${params.name} came back with the Talos that it had before (${running.version})`, {
      hint: `The new image did not install or boot. See "talosctl -n ${node.at.address} dmesg" and the console.`,
    });
  },

  result: (_params, { version, schematic }) => ({ version, schematic: schematic ?? null }),
});
