import * as z from 'zod';
import { generateBundle, storedEndpoints } from '../../lib/clients/talos/index.ts';
import { defineTask } from '../../lib/sdk/index.ts';
import { refuseBadStep } from '../kubernetes/maintenance/version-step.ts';
import { nodeParams, sameName } from './cluster/members.ts';
import { connect, talosVersion, unlessSilent } from './cluster/reach.ts';
import { contractOf, refuseUnsupportedPair, version, warnOfKnownFaults } from './cluster/versions.ts';
import { componentsOf } from './config/components.ts';
import { refuseDifferingGenerations } from './rotation/agreement.ts';
import { refuseCopysNetwork } from './static-network.ts';

export default defineTask({
  name: 'check-talos-versions',
  summary:
    'Refuses an unknown minor, a downgrade, a skipped minor or an unsupported pair of Talos and Kubernetes, and changes nothing.',
  description:
    'It compares `talos_version` and `kubernetes_version` with what the control planes in the stored talosconfig ' +
    'run, so it can come first in a playbook. Those that do not answer are passed over: the upgrade tasks check again. It ' +
    'also refuses hosts that differ in `talos_ca_generation` or `kubernetes_ca_generation`.',
  example: `- check-talos-versions:
    kubernetes_version: v1.35.0
  any_errors_fatal: true`,
  returns: { talos_version: 'The version that is wanted.', kubernetes_version: 'The version that is wanted.' },
  params: z.strictObject({
    name: nodeParams.name,
    kubernetes_version: version.describe('The version that is wanted.'),
  }),
  defaultsFrom: { name: 'inventory_hostname', kubernetes_version: 'kubernetes_version' },
  lifetime: 'inside',
  id: ({ name }) => `versions of ${name}`,

  async observe({ name, kubernetes_version: kubernetes }, ctx) {
    await refuseCopysNetwork(ctx);
    await refuseDifferingGenerations(ctx);
    const wanted = await talosVersion(ctx);
    refuseUnsupportedPair(wanted, kubernetes);
    warnOfKnownFaults(ctx, wanted);
    const talos = await connect(ctx);
    const check = async (address: string): Promise<void> => {
      const node = talos.node({ address });
      const [running, config] = await Promise.all([node.version(), node.config()]);
      if (sameName(config.hostname, name)) refuseBadStep('Talos', name, running, wanted);
      for (const component of componentsOf(config)) {
        refuseBadStep('Kubernetes', 'the cluster', component.version, kubernetes);
        // Talos is upgraded first, under the Kubernetes that runs now.
        refuseUnsupportedPair(wanted, component.version);
      }
    };
    const endpoints = talos.bundle ? await storedEndpoints(ctx) : [];
    // A missing talosctl shows before any machine is made, and new keys are worked out while the machines boot.
    await Promise.all([talos.talosctl.version(), ...endpoints.map((address) => check(address).catch(unlessSilent))]);
    if (!talos.bundle && !ctx.check) generateBundle(talos.talosctl, contractOf(wanted)).catch(() => undefined);
    return wanted;
  },

  plan: () => [],
  async apply() {},
  result: ({ kubernetes_version }, talos_version) => ({ talos_version, kubernetes_version }),
});
