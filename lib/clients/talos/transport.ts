// How a node is asked. Each implementation must pass test/talos/api-contract.ts.
import type { EtcdMember } from './api.ts';

export const READ_TIMEOUT_MS = 25_000;

/** By the name that talosctl has for each: its namespace and its type. */
export const KINDS = {
  addresses: ['network', 'AddressStatuses.net.talos.dev'],
  disks: ['runtime', 'Disks.block.talos.dev'],
  extensions: ['runtime', 'ExtensionStatuses.runtime.talos.dev'],
  hostname: ['network', 'HostnameStatuses.net.talos.dev'],
  kubeletspecs: ['k8s', 'KubeletSpecs.kubernetes.talos.dev'],
  links: ['network', 'LinkStatuses.net.talos.dev'],
  machineconfig: ['config', 'MachineConfigs.config.talos.dev'],
  machinestatus: ['runtime', 'MachineStatuses.runtime.talos.dev'],
  manifests: ['controlplane', 'Manifests.kubernetes.talos.dev'],
  platformmetadata: ['runtime', 'PlatformMetadatas.talos.dev'],
  securitystate: ['runtime', 'SecurityStates.talos.dev'],
  services: ['runtime', 'Services.v1alpha1.talos.dev'],
  staticpods: ['k8s', 'StaticPods.kubernetes.talos.dev'],
  staticpodstatuses: ['k8s', 'StaticPodStatuses.kubernetes.talos.dev'],
  version: ['runtime', 'Versions.runtime.talos.dev'],
} as const;

export type Kind = keyof typeof KINDS;

export interface Resource<Spec = unknown> {
  id: string;
  version: string;
  /** In whole seconds since 1970. */
  created: number;
  updated: number;
  /** For a machine config, its text. */
  spec: Spec;
}

export interface Transport {
  /** All of a kind, or the one with this id, which must exist. */
  resources(kind: Kind, id?: string): Promise<Resource[]>;
  /** Ends when a spec of this resource passes the test, or earlier if there is no way to watch. */
  watch(kind: Kind, id: string, isAwaited: (spec: unknown) => boolean, timeoutMs: number): Promise<void>;
  readFile(path: string): Promise<string>;
  /** The names in a folder, and `.` for itself. */
  listFolder(path: string): Promise<string[]>;
  etcdMembers(): Promise<(Omit<EtcdMember, 'address'> & { peerUrl: string })[]>;
  hangUp(): Promise<void>;
}
