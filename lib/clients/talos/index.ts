export {
  BUNDLE_FILE,
  type Bundle,
  type Credentials,
  generateBundle,
  generateTalosconfig,
  parseIssuedKubeconfig,
  parseTalosconfig,
  readBundle,
  recoverBundle,
  storedEndpoints,
  TALOSCONFIG_FILE,
} from './bundle.ts';
export { openTalos, type Probe, type TalosClient } from './client.ts';
export {
  generateConfig,
  MAIN,
  MachineConfig,
  mapSecrets,
  parseDocuments,
  toYaml,
  validateConfig,
} from './machine-config.ts';
export type { EtcdMember, MachineStatus, NodeAddress, TalosNode } from './node.ts';
export { TalosError } from './talosctl.ts';
export { TalosWriter } from './writer.ts';
