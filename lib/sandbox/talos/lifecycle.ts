// A node's way up from power on, and its way down again.
import { randomUUID } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { messageOf } from '../../common/errors.ts';
import type { Delay } from '../core/index.ts';
import type { TalosMedium } from '../factory/catalogue.ts';
import type { Drive } from '../types.ts';
import { blockDevices, installDisk } from './block.ts';
import { restartComponents } from './components.ts';
import { minorOf, parseConfig } from './config.ts';
import { canConnect } from './contact.ts';
import type { EtcdCluster } from './etcd.ts';
import { PORTS } from './firewall.ts';
import { drain, isDrained } from './kubelet.ts';
import type { Ending, Step, TalosNode } from './node.ts';
import { objectionsTo } from './validate.ts';

const SMALLEST_DISK = 10 * 2 ** 30;

export const delay = (node: TalosNode, name: Delay): number => node.talos.platform.core.timing.ms(name);

/** From outside, this shows only as an API that never comes. */
function halt(node: TalosNode, problem: string): void {
  node.remember({ phase: 'halted' });
  node.talos.platform.machines.setProblem(node.machine, problem);
}

function userDataOf({ machine, memory }: TalosNode): string | undefined {
  const given = memory.image.platform === 'metal' ? undefined : machine.hardware.cloudInit?.userData;
  const text = given?.startsWith('H4sI') ? gunzipSync(Buffer.from(given, 'base64')).toString() : given;
  return text?.trim() && !text.startsWith('#cloud-config') ? text : undefined;
}

function booted(node: TalosNode): void {
  const { disks } = node.talos.platform;
  const holdsTalos = (drive: Drive): boolean => !drive.cdrom && disks.mediumOn(drive)?.os === 'talos';
  if (!node.memory.systemDisk && node.machine.hardware.drives.some(holdsTalos)) {
    halt(node, 'Talos is already installed to disk but booted from another media (talos.halt_if_installed)');
    return;
  }
  if (node.enforcesSecureBoot && !node.memory.image.secureBoot) {
    halt(node, 'Secure Boot refuses the unsigned boot loader');
    return;
  }
  try {
    const config = node.read('talos.config') ?? loadUserData(node);
    if (config) takeFirstConfig(node, config);
    else node.remember({ phase: 'maintenance' });
  } catch (error) {
    halt(node, `failed to load config from the platform: ${messageOf(error)}`);
  }
}

function loadUserData(node: TalosNode): string | undefined {
  const text = userDataOf(node);
  const objections = text && objectionsTo(parseConfig(text), node);
  if (objections) throw new Error(objections);
  return text;
}

/** On an ISO the install begins. On a disk the node just carries on, and `machine.install` means nothing. */
export function takeFirstConfig(node: TalosNode, config: string): void {
  node.signals.emit('closing');
  node.remember({ config, certifiedAt: undefined, phase: node.memory.systemDisk ? 'up' : 'installing' });
  if (!node.memory.systemDisk) node.begin('installed', delay(node, 'talosInstall'));
  else if (node.read('talos.config') !== config) saveConfig(node, config);
}

export function saveConfig(node: TalosNode, config: string): void {
  node.write('talos.config', config);
  node.remember({ hasSaved: true });
}

function wipe(node: TalosNode, { slot, contentId }: Drive): void {
  node.talos.platform.disks.wipe(contentId);
  node.record('wipe', { slot, disk: contentId });
}

function install(node: TalosNode): void {
  const { catalogue, platform } = node.talos;
  const { settings, machine, memory } = node;
  const { image: reference = `ghcr.io/siderolabs/installer:${memory.image.version}`, disk } = settings.machine.install;
  const image = catalogue.pull(reference, memory.image.platform);
  const drive = installDisk(machine.hardware, settings)?.drive;
  if (!image) halt(node, `failed to pull the installer ${reference}`);
  else if (!drive) halt(node, `the install disk ${disk ?? 'that the selector describes'} does not exist`);
  else if (drive.sizeBytes < SMALLEST_DISK) halt(node, 'the install disk is smaller than 10 GiB');
  else {
    if (platform.disks.holdsAnything(drive)) wipe(node, drive);
    platform.disks.install(drive.contentId, image);
    platform.disks.write(drive.contentId, 'talos.config', settings.text);
    if (memory.image.secureBoot) platform.disks.write(drive.contentId, 'talos.secureboot', true);
    node.record('install', { slot: drive.slot, disk: drive.contentId, image: reference });
    platform.machines.restart(machine, drive);
  }
}

/** The API answers, under the old boot id, until the services have stopped. Gives the id that its events carry. */
export function goDown(node: TalosNode, ending: Ending, event: string, drains = false): string {
  if (node.memory.ending) throw new Error('locked');
  const actorId = randomUUID();
  node.record(event, { drained: isDrained(node) });
  node.remember({ ending, actorId });
  if (drains) drain(node);
  node.begin('stopped', delay(node, 'talosStop'));
  return actorId;
}

function stopped(node: TalosNode): void {
  const { ending } = node.memory;
  if (ending?.stage === 'rebooting' && ending.failure) node.signals.emit('failure', ending.failure);
  // talosctl ends its wait for these two on this task. For the others it must lose the connection instead.
  if (['resetting', 'shutting down'].includes(ending?.stage ?? '')) node.signals.emit('task', 'stopAllServices');
  node.signals.emit('closing');
  node.remember({ phase: 'stopped', due: {} });
  node.begin('unmounted', delay(node, ending?.stage === 'upgrading' ? 'talosInstall' : 'talosUnmount'));
}

/** Writes an installer's Talos to the disk, for the next boot. */
export function installUpgrade(node: TalosNode, image: TalosMedium): void {
  const { version, schematic } = image;
  const isTooFar = minorOf(version) - minorOf(node.memory.image.version) > 2;
  if (node.talos.takeUpgradeFailure(node) || isTooFar) node.record('upgrade-rolled-back', { version });
  else {
    node.talos.platform.disks.install(node.memory.systemDisk ?? '', image);
    node.record('upgraded', { version, schematic });
  }
}

export const hasEtcdVolume = ({ minor, settings }: TalosNode): boolean =>
  minor >= 14 && settings.ofKind('VolumeConfig').some(({ name }) => name === 'ETCD');

function reset(node: TalosNode, { labels, disks }: Extract<Ending, { stage: 'resetting' }>): void {
  if (labels.includes('STATE')) node.write('talos.config', undefined);
  if (labels.includes(hasEtcdVolume(node) ? 'ETCD' : 'EPHEMERAL')) node.write('talos.etcd', undefined);
  if (labels.length > 0) node.record('wipe', { slot: node.systemDrive?.slot, disk: node.memory.systemDisk, labels });
  for (const { drive } of blockDevices(node.machine.hardware)) if (disks.includes(drive.contentId)) wipe(node, drive);
}

function unmounted(node: TalosNode): void {
  const { machines } = node.talos.platform;
  const { ending } = node.memory;
  if (!ending) return;
  if (ending.stage === 'upgrading') installUpgrade(node, ending.image);
  if (ending.stage === 'resetting') reset(node, ending);
  if (ending.stage === 'shutting down' || (ending.stage === 'resetting' && !ending.reboot)) {
    machines.switchOff(node.machine.hardware.id);
    return;
  }
  // A kexec skips the firmware, so a wrong boot order shows only at the next cold boot.
  const isKexec = ending.stage !== 'resetting' && !ending.powerCycle;
  machines.restart(node.machine, isKexec ? node.systemDrive : undefined);
}

/** Joining takes a member that lets the node in, and that the node lets in. */
export function joinableBy(node: TalosNode): EtcdCluster | undefined {
  const { etcd } = node.talos;
  const cluster = etcd.joinableBy(node);
  const isOpen = (peer: TalosNode | undefined) =>
    peer && canConnect(node, peer, PORTS.etcdClients) && canConnect(peer, node, PORTS.etcdPeers);
  return cluster?.members.some((member) => isOpen(etcd.nodeOf(member))) ? cluster : undefined;
}

function etcdPulled(node: TalosNode): void {
  const { etcd } = node.talos;
  const { bootstrap } = node.memory;
  const cluster = joinableBy(node);
  if (bootstrap) etcd.create(node, bootstrap.restore);
  else if (cluster) etcd.join(node, cluster);
  else return;
  node.remember({ bootstrap: undefined });
}

/** What happens when each step's time has come. */
export const STEPS: Record<Step, (node: TalosNode) => void> = {
  booted,
  installed: install,
  etcdPulled,
  etcdStarted(node) {
    node.remember({ etcd: 'running' });
    node.talos.etcd.promote(node);
  },
  apiServerStarted: (node) => node.remember({ apiServer: true }),
  kubeletSettled: (node) =>
    node.remember({ kubelet: node.memory.kubelet && { ...node.memory.kubelet, settled: true } }),
  componentsRestarted: (node) => restartComponents(node, delay(node, 'kubernetesApiStart')),
  componentsStarted() {},
  tryExpired(node) {
    node.record('try-rolled-back');
    node.remember({ config: node.memory.untried, untried: undefined });
  },
  stopped,
  unmounted,
};
