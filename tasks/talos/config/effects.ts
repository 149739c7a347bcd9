// What each edit of a config does to a running node.
import { isIP } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { MAIN, type MachineConfig } from '../../../lib/clients/talos/index.ts';
import { asList, isMapping } from '../../../lib/common/values.ts';
import { type Edit, editsBetween, isAmong } from './compare.ts';

/** `risky` is whatever Talos applies at once and we do not know to be `harmless`. */
type Effect = 'harmless' | 'risky' | 'reboot' | 'identity';

export interface Difference extends Edit {
  effect: Effect;
  /** What the reader should know of it. */
  note?: string;
}

const under = (parent: string, keys: string): string[] => keys.split(/\s+/).map((key) => `${parent}.${key}`);

/** Talos applies these without a reboot, and every document but the main one. */
const LIVE = [
  'debug',
  'cluster',
  ...under('machine', 'ca acceptedCAs certSANs time install network sysfs sysctls logging controlPlane kubelet kernel'),
  ...under('machine', 'registries pods seccompProfiles nodeLabels nodeAnnotations nodeTaints'),
  ...under('machine.features', 'kubernetesTalosAPIAccess kubePrism hostDNS imageCache nodeAddressSortAlgorithm'),
];

/** Talos would apply these at once, although the node would then be another or of another cluster. */
const IDENTITY = [
  ...under('machine', 'type ca token'),
  ...under('cluster', 'id secret token ca aggregatorCA serviceAccount etcd.ca'),
  ...under('cluster', 'secretboxEncryptionSecret aescbcEncryptionSecret'),
];

/** No value of these can cut a running node off. */
const HARMLESS = [
  ...under('machine', 'nodeLabels nodeAnnotations install logging registries'),
  ...under('cluster', 'adminKubeconfig allowSchedulingOnControlPlanes allowSchedulingOnMasters'),
  ...['RegistryMirrorConfig', 'RegistryAuthConfig', 'RegistryTLSConfig', 'KmsgLogConfig', 'EventSinkConfig'],
];

/** Limits that are harmless while they are at least what a node has by default. */
const LIMITS: Record<string, number> = {
  'machine.sysctls.vm.max_map_count': 65_530,
  'machine.sysctls.fs.inotify.max_user_instances': 8192,
};

/** Talos creates the objects of these that are missing, and leaves the rest to `upgrade-k8s`. */
export const MANIFESTS = [
  ...under(
    'cluster',
    'inlineManifests extraManifests extraManifestHeaders externalCloudProvider proxy coreDNS network.cni',
  ),
  ...['KubeInlineManifestConfig', 'KubeExternalManifestConfig', 'KubeFlannelCNIConfig', 'KubeCoreDNSConfig'],
];
export const ENDPOINT = 'cluster.controlPlane.endpoint';

/** The kubelet or a static pod may restart for these. */
export const touchesKubernetes = (edit: Edit): boolean =>
  isAmong(edit, ['cluster', 'HostnameConfig', ...under('machine', 'kubelet controlPlane pods network.hostname')]) ||
  /^Kube(?!Span)/.test(edit.document);

export const touchesLinks = ({ field, document }: Edit): boolean =>
  field === 'machine.network.interfaces' || /^(Link|Bond|Bridge|VLAN|DHCPv4|Layer2VIP)Config\b/.test(document);

const hostOf = (url: string | undefined): string =>
  url && URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, '') : '';

interface Transition {
  running: MachineConfig;
  wanted: MachineConfig;
  /** The endpoint goes to another control plane by ichor's choice, since the one that had it is leaving or dead. */
  movesEndpoint: boolean;
}

function isHarmless(edit: Edit, { running, wanted, movesEndpoint }: Transition): boolean {
  const { field, path, from, to } = edit;
  if (isAmong(edit, HARMLESS)) return true;
  // No guard would let a second control plane go down meanwhile.
  if (field === ENDPOINT) return movesEndpoint;
  if (isAmong(edit, ['machine.certSANs', 'cluster.apiServer.certSANs'])) {
    const mayGo = movesEndpoint ? [hostOf(running.endpoint)] : [];
    return asList(from ?? []).every((name) => [...asList(to ?? []), ...mayGo].includes(name));
  }
  // Nodes then find each other without DNS.
  if (isAmong(edit, ['machine.network.nameservers', 'ResolverConfig'])) return isIP(hostOf(wanted.endpoint)) !== 0;
  // A new volume takes only free space.
  if (isAmong(edit, ['UserVolumeConfig'])) return path.length === 0 && from === undefined;
  const least = LIMITS[field];
  return least !== undefined && (to === undefined || Number(to) >= least);
}

/** Talos takes these without a reboot, and nothing comes of them until the next one. */
function waitsForBoot(edit: Edit, { wanted }: Transition): boolean {
  if (isAmong(edit, ['cluster.etcd'])) return wanted.isControlPlane;
  if (/^\w*VolumeConfig\b/.test(edit.document)) return edit.path[0] === 'encryption';
  if (edit.field !== 'machine.kernel.modules') return false;
  const withParameters = (modules: unknown): unknown[] =>
    asList(modules ?? []).filter((module) => isMapping(module) && asList(module.parameters ?? []).length > 0);
  return !isDeepStrictEqual(withParameters(edit.from), withParameters(edit.to));
}

function judge(edit: Edit, transition: Transition): Pick<Difference, 'effect' | 'note'> {
  if (isAmong(edit, IDENTITY)) return { effect: 'identity' };
  if ((edit.document === MAIN && !isAmong(edit, LIVE)) || waitsForBoot(edit, transition)) return { effect: 'reboot' };
  if (isHarmless(edit, transition)) return { effect: 'harmless' };
  if (!isAmong(edit, MANIFESTS) || !transition.wanted.isControlPlane) return { effect: 'risky' };
  return { effect: 'risky', note: 'objects that exist are then updated by upgrade-k8s' };
}

export function differences(running: MachineConfig, wanted: MachineConfig, movesEndpoint = false): Difference[] {
  return editsBetween(running, wanted).map((edit) => ({ ...edit, ...judge(edit, { running, wanted, movesEndpoint }) }));
}

export const reboots = (all: readonly Difference[]): boolean => all.some(({ effect }) => effect === 'reboot');
export const areHarmless = (all: readonly Difference[]): boolean => all.every(({ effect }) => effect === 'harmless');
