import { createPrivateKey, X509Certificate } from 'node:crypto';
import { messageOf } from '../../common/errors.ts';
import type { Identity } from '../core/index.ts';
import { blockDevices, installDisk } from './block.ts';
import { type MachineConfig, minorOf, tagOf } from './config.ts';
import { DOCUMENTS_OF_1_14 } from './documents.ts';
import { linksOf } from './links.ts';
import type { TalosNode } from './node.ts';
import { diskMatches } from './volumes.ts';

/** The Talos minor that first understood each kind of document that the guests read. */
const SINCE: Record<string, number> = {
  UserVolumeConfig: 10,
  HostnameConfig: 12,
  LinkAliasConfig: 12,
  LinkConfig: 12,
  DHCPv4Config: 12,
  ResolverConfig: 12,
  Layer2VIPConfig: 12,
  BondConfig: 12,
  BridgeConfig: 12,
  VLANConfig: 12,
  ...Object.fromEntries(DOCUMENTS_OF_1_14.map((kind) => [kind, 14])),
};

/** Each Talos minor runs six minors of Kubernetes: 1.12 runs 1.30 to 1.35. */
export function incompatibility(kubernetes: string, talos: string): string | undefined {
  const lead = minorOf(kubernetes) - minorOf(talos);
  if (lead >= 18 && lead <= 23) return undefined;
  const age = lead < 18 ? 'old' : 'new';
  return `version of Kubernetes ${kubernetes.slice(1)} is too ${age} to be used with Talos ${talos.slice(1)}`;
}

function isUsable({ cert, key }: Identity, needsKey: boolean): boolean {
  try {
    const certificate = new X509Certificate(cert);
    return !needsKey || certificate.checkPrivateKey(createPrivateKey(key.replaceAll('ED25519 ', '')));
  } catch {
    return false;
  }
}

function selectorProblem(node: TalosNode, config: MachineConfig): string | undefined {
  try {
    linksOf(node.machine.hardware, node.memory.image.platform, config);
    for (const { provisioning } of config.ofKind('UserVolumeConfig')) {
      for (const disk of blockDevices(node.machine.hardware))
        diskMatches(node, disk, provisioning.diskSelector.match ?? 'true');
    }
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** What the node has against a config that it could parse, in the form of Go's multierror. */
export function objectionsTo(config: MachineConfig, node: TalosNode): string | undefined {
  const { machine, cluster } = config;
  const { platform, version } = node.memory.image;
  const isControlPlane = machine.type === 'controlplane';
  const [hostname] = config.ofKind('HostnameConfig');
  const installs = platform === 'metal' && !node.memory.systemDisk;
  const { disk, diskSelector } = machine.install;
  const problems = [
    !isUsable(machine.ca, isControlPlane) && 'issuing CA or some accepted CAs are required (.machine.ca)',
    !isUsable(cluster.ca, isControlPlane) && 'the Kubernetes CA is missing or invalid (.cluster.ca)',
    !isControlPlane &&
      machine.ca.key &&
      'issuing Talos API CA key is not allowed on non-controlplane nodes (.machine.ca)',
    installs && !disk && !diskSelector && 'either install disk or diskSelector should be defined',
    installs && diskSelector && !installDisk(node.machine.hardware, config) && 'no disks matched the expression',
    hostname && machine.network.hostname && 'static hostname is already set in v1alpha1 config',
    hostname?.hostname && (hostname.auto ?? 'off') !== 'off' && "'auto' and 'hostname' cannot be set at the same time",
    !isControlPlane &&
      machine.network.interfaces.some(({ vip }) => vip) &&
      'virtual (shared) IP is not allowed on non-controlplane nodes',
    ...[machine.kubelet.image, cluster.apiServer.image].map(tagOf).map((tag) => tag && incompatibility(tag, version)),
    ...Object.entries(SINCE).map(
      ([kind, since]) =>
        minorOf(version) < since && config.ofKind(kind).length > 0 && `"${kind}" "v1alpha1": not registered`,
    ),
    selectorProblem(node, config),
  ].filter(Boolean);
  if (problems.length === 0) return undefined;
  const count = problems.length === 1 ? '1 error' : `${problems.length} errors`;
  return `${count} occurred:\n${problems.map((problem) => `\t* ${problem}\n`).join('')}`;
}
