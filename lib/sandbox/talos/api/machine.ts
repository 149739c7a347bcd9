import { status } from '@grpc/grpc-js';
import { diskAt } from '../block.ts';
import { hexId } from '../etcd.ts';
import { isDrained } from '../kubelet.ts';
import { goDown, hasEtcdVolume, installUpgrade } from '../lifecycle.ts';
import type { TalosNode } from '../node.ts';
import { servicesOf } from '../status.ts';
import { volumesOf } from '../volumes.ts';
import { type Handler, now, RpcError } from './rpc.ts';

const POWER_CYCLE = 1;
const WIPE = { all: 0, systemDisk: 1, userDisks: 2 };

function checkEtcdForUpgrade(node: TalosNode): void {
  const { etcd } = node.talos;
  const refuse = (reason: string) => new Error(`error validating etcd for upgrade: ${reason}`);
  const members = etcd.isHealthy(node) && etcd.membershipOf(node)?.cluster.members;
  if (!members) throw refuse('context deadline exceeded');
  if (members.length === 2)
    throw refuse('etcd member count(2) is insufficient to maintain quorum if upgrade commences');
  const sick = members.find((member) => !etcd.nodeOf(member));
  if (sick)
    throw refuse(`etcd member ${hexId(sick.id)} is not healthy; all members must be healthy to perform an upgrade`);
}

/** Never compares versions: the same image is installed again, and the node reboots. */
function upgrade(node: TalosNode, request: { image: string; force: boolean; rebootMode: number }): object {
  const image = node.talos.catalogue.pull(request.image, node.memory.image.platform);
  if (!image) throw new Error(`error validating installer image "${request.image}": failed to pull image: not found`);
  if (node.isControlPlane && !request.force) checkEtcdForUpgrade(node);
  const ending = { stage: 'upgrading', image, powerCycle: request.rebootMode === POWER_CYCLE } as const;
  return { ack: 'Upgrade request received', actorId: goDown(node, ending, 'upgrade', true) };
}

interface ResetRequest {
  graceful: boolean;
  reboot: boolean;
  partitions: { label: string }[];
  userDisks: string[];
  mode: number;
}

function reset(node: TalosNode, { graceful, reboot, partitions, userDisks, mode }: ResetRequest): object {
  const labels = partitions.map(({ label }) => label);
  const known = ['STATE', 'EPHEMERAL', 'META', ...(hasEtcdVolume(node) ? ['ETCD'] : [])];
  const unknown = labels.find((label) => !known.includes(label));
  if (unknown) throw new Error(`failed to get volume status with ID "${unknown}"`);
  if (mode === WIPE.systemDisk && userDisks.length > 0) {
    throw new Error("reset failed: invalid input, wipe mode SYSTEM_DISK doesn't support UserDisksToWipe parameter");
  }
  const disks = userDisks.map((path) => {
    const id = diskAt(node.machine.hardware, path)?.drive.contentId;
    if (!id || id === node.memory.systemDisk) throw new Error(`reset user disk failed: ${path} is not a user disk`);
    return id;
  });
  if (mode !== WIPE.userDisks && labels.length === 0) disks.push(node.memory.systemDisk ?? '');
  const actorId = goDown(node, { stage: 'resetting', reboot, labels, disks }, 'reset', graceful);
  const refusal = graceful && node.isControlPlane && node.memory.etcd !== 'left' && node.talos.etcd.leave(node);
  if (refusal) {
    // The request was accepted all the same. The failed sequence ends in a reboot, with nothing wiped.
    node.record('reset-failed', { reason: refusal });
    node.remember({
      ending: { stage: 'rebooting', powerCycle: false, failure: `failed to leave cluster: ${refusal}` },
    });
  }
  return { actorId };
}

function directories(node: TalosNode): Record<string, string[] | undefined> {
  const mounts = volumesOf(node).flatMap(({ mountpoint, device }) => (device ? [mountpoint] : []));
  const etcd = node.read('talos.etcd') ? ['member'] : [];
  return {
    ...Object.fromEntries(mounts.map((path) => [path, []])),
    '/var/mnt': mounts.flatMap((path) => /^\/var\/mnt\/([^/]+)/.exec(path)?.[1] ?? []),
    // The directory is made when etcd first prepares to start, which waits for the clock.
    '/var/lib/etcd': node.isControlPlane && (etcd.length > 0 || node.talos.isClockSynced(node)) ? etcd : undefined,
    '/var/lib/etcd/member': etcd.length > 0 ? ['snap', 'wal'] : undefined,
  };
}

function requireLifecycleApi({ minor }: TalosNode): void {
  if (minor < 13) throw new RpcError(status.UNIMPLEMENTED, 'unknown service');
}

/** The upgrade of Talos 1.13 and later, which the client drives. It asks nothing of etcd, and does not reboot. */
export const LIFECYCLE_HANDLERS: Record<string, Handler> = {
  '/machine.ImageService/Pull'(node, { image }: { image: string }) {
    requireLifecycleApi(node);
    if (!node.talos.catalogue.pull(image, '')) throw new RpcError(status.NOT_FOUND, `failed to pull image ${image}`);
    node.remember({ pulled: [...(node.memory.pulled ?? []), image] });
    return [{ name: image }];
  },

  async '/machine.LifecycleService/Upgrade'(node, { source }: { source: { name: string } }) {
    requireLifecycleApi(node);
    const { pulled, image: running } = node.memory;
    const image = pulled?.includes(source.name) && node.talos.catalogue.pull(source.name, running.platform);
    if (!image) throw new RpcError(status.NOT_FOUND, `installer image "${source.name}" not found`);
    node.record('upgrade', { drained: isDrained(node) });
    await node.talos.platform.core.timing.wait('talosInstall');
    installUpgrade(node, image);
    return [{ progress: { message: 'installation complete' } }, { progress: { exitCode: 0 } }];
  },
};

export const MACHINE_HANDLERS: Record<string, Handler> = {
  Version: ({ memory: { image } }) => ({
    version: { tag: image.version, sha: 'sandbox', goVersion: 'simulated', os: 'linux', arch: 'amd64' },
    platform: { name: image.platform, mode: image.platform === 'metal' ? 'metal' : 'cloud' },
    features: { rbac: true },
  }),

  ServiceList: (node) => ({
    services: servicesOf(node).map(({ id, state, healthy, message }) => ({
      id,
      state,
      events: { events: [{ msg: message, state, ts: now() }] },
      health: { unknown: healthy === undefined, healthy, lastChange: now() },
    })),
  }),

  List(node, { path }: { path: string }) {
    const root = path.replace(/(.)\/+$/, '$1');
    const names = root.startsWith('/') && directories(node)[root];
    if (!names) throw new Error(`lstat ${root}: no such file or directory`);
    const entries = names.map((name) => ({ name: `${root}/${name}`, relativeName: name, isDir: true }));
    return [{ name: root, relativeName: '.', isDir: true }, ...entries];
  },

  Read({ memory }, { path }: { path: string }) {
    if (path !== '/proc/sys/kernel/random/boot_id')
      throw new RpcError(status.NOT_FOUND, `stat ${path}: no such file or directory`);
    return [{ bytes: Buffer.from(`${memory.bootId}\n`) }];
  },

  Reboot: (node, { mode }: { mode: number }) => ({
    actorId: goDown(node, { stage: 'rebooting', powerCycle: mode === POWER_CYCLE }, 'reboot'),
  }),
  Shutdown: (node, { force }: { force: boolean }) => ({
    actorId: goDown(node, { stage: 'shutting down' }, 'shutdown-requested', !force),
  }),
  Upgrade: upgrade,
  Reset: reset,
};
