import { isDeepStrictEqual } from 'node:util';
import { MAIN, type MachineConfig, mapSecrets, toYaml } from '../../../lib/clients/talos/index.ts';
import { isMapping } from '../../../lib/common/values.ts';

/** Talos applies these without a reboot, and every document but the main one. */
const LIVE = [
  'debug',
  'cluster',
  ...['ca', 'acceptedCAs', 'certSANs', 'time', 'install', 'network', 'sysfs', 'sysctls', 'logging', 'controlPlane']
    .concat([
      'kubelet',
      'kernel',
      'registries',
      'pods',
      'seccompProfiles',
      'nodeLabels',
      'nodeAnnotations',
      'nodeTaints',
    ])
    .map((key) => `machine.${key}`),
  ...['kubernetesTalosAPIAccess', 'kubePrism', 'hostDNS', 'imageCache', 'nodeAddressSortAlgorithm'].map(
    (key) => `machine.features.${key}`,
  ),
];

/** Talos would apply these at once, although the node would then be another or of another cluster. */
const IDENTITY = [
  ...['machine.type', 'machine.ca', 'machine.token', 'cluster.id', 'cluster.secret', 'cluster.token', 'cluster.ca'],
  ...['cluster.aggregatorCA', 'cluster.serviceAccount', 'cluster.etcd.ca'],
  ...['cluster.secretboxEncryptionSecret', 'cluster.aescbcEncryptionSecret'],
];

export const ENDPOINT = 'cluster.controlPlane.endpoint';

/** Talos applies these at once too, and the node or its pods drop out for a while. */
const DISRUPTIVE = [
  ...['machine.network.hostname', 'machine.network.interfaces', ENDPOINT, 'cluster.clusterName'],
  ...['cluster.network.dnsDomain', 'cluster.network.podSubnets', 'cluster.network.serviceSubnets'],
];
const DISRUPTIVE_DOCUMENT = /^(Hostname|Link|LinkAlias|DHCPv[46]|Bond|Bridge|VLAN|Layer2VIP)Config\b/;

type Effect = 'live' | 'disruptive' | 'reboot' | 'identity';

export interface Difference {
  field: string;
  /** Both without secrets. */
  from: unknown;
  to: unknown;
  effect: Effect;
}

const hide = (value: unknown, path: readonly string[]): unknown => mapSecrets(value, path, () => '(redacted)');

function effectOf(document: string, path: readonly string[], removed: boolean): Effect {
  if (document !== MAIN) {
    const unmounts = removed && path.length === 0 && /VolumeConfig\b/.test(document);
    return unmounts || DISRUPTIVE_DOCUMENT.test(document) ? 'disruptive' : 'live';
  }
  const field = path.join('.');
  const isAmong = (fields: string[]): boolean => fields.some((one) => field === one || field.startsWith(`${one}.`));
  if (isAmong(IDENTITY)) return 'identity';
  if (isAmong(DISRUPTIVE)) return 'disruptive';
  return isAmong(LIVE) ? 'live' : 'reboot';
}

const isUnset = (value: unknown): boolean => value === undefined || value === null || isDeepStrictEqual(value, []);

function compare(document: string, path: string[], from: unknown, to: unknown): Difference[] {
  if (isDeepStrictEqual(from, to) || (isUnset(from) && isUnset(to))) return [];
  const [before, after] = path.length === 0 ? [from, to] : [from ?? {}, to ?? {}];
  if (isMapping(before) && isMapping(after)) {
    const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
    return [...keys].flatMap((key) => compare(document, [...path, key], before[key], after[key]));
  }
  const field = [...(document === MAIN ? [] : [document]), ...path].join('.');
  return [{ field, from: hide(from, path), to: hide(to, path), effect: effectOf(document, path, to === undefined) }];
}

/**
 * Compares parsed documents, so that order and comments do not count. The node's own dry run is not used: it would
 * cancel the rollback of a config that someone is trying out.
 */
export function differences(running: MachineConfig, wanted: MachineConfig): Difference[] {
  const names = new Set([...wanted.documents.keys(), ...running.documents.keys()]);
  return [...names].flatMap((name) => compare(name, [], running.documents.get(name), wanted.documents.get(name)));
}

export function printable({ documents }: MachineConfig): string {
  const mainFirst = [MAIN, ...[...documents.keys()].filter((name) => name !== MAIN).sort()];
  return toYaml(mainFirst.map((name) => hide(documents.get(name), [])));
}
