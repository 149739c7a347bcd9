// Talos 1.14 has documents for the cluster's identity, authorities and versions. ichor makes and changes none of them.
import type { MachineConfig } from '../../../lib/clients/talos/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';
import { COMPONENT_DOCUMENTS } from './components.ts';

export const NEWER_DOCUMENTS = [
  ...Object.values(COMPONENT_DOCUMENTS),
  ...['KubeAPIServerCAConfig', 'KubeAggregatorCAConfig', 'KubeServiceAccountConfig', 'KubeEtcdEncryptionConfig'],
  ...['KubeClusterConfig', 'KubeNetworkConfig', 'DiscoveryIdentityConfig', 'UnattendedInstallConfig'],
];

/** Their edits would pass for live ones, although they may swap an authority or skip the order of an upgrade. */
export function refuseNewerDocuments(name: string, ...configs: MachineConfig[]): void {
  const found = NEWER_DOCUMENTS.filter((kind) => configs.some(({ documents }) => documents.has(kind)));
  if (found.length === 0) return;
  throw new IchorError(
    `the config of ${name} has documents of Talos 1.14 that ichor does not manage: ${found.join(', ')}`,
    {
      hint: 'ichor needs those settings in the main document, as "talosctl gen config --talos-version v1.13" writes them. Move them there.',
    },
  );
}
