import { type BlockDevice, blockDevices, bytesOf, diskAt } from './block.ts';
import { selects } from './cel.ts';
import type { Extra } from './config.ts';
import type { TalosNode } from './node.ts';

const LABELS = 'talos.volumes';

/** A user volume, or a partition of `machine.disks`. */
export interface Volume {
  id: string;
  mountpoint: string;
  /** Unset when no disk will do. */
  device?: BlockDevice;
  /** Whether the boot waits for it. */
  required: boolean;
}

const labelsOn = (node: TalosNode, { drive }: BlockDevice): string[] =>
  node.talos.platform.disks.read<string[]>(drive.contentId, LABELS) ?? [];

export function diskMatches(node: TalosNode, { drive, spec }: BlockDevice, expression: string): boolean {
  const disk = { ...spec, serial: '', wwid: '', uuid: '', modalias: '', sub_system: '/sys/class/block' };
  return selects(expression, { disk, system_disk: drive.contentId === node.memory.systemDisk });
}

/** An existing volume is found by its label wherever it is. The system disk has room only if EPHEMERAL was capped. */
function locate(node: TalosNode, { name, provisioning }: Extra): BlockDevice | undefined {
  const disks = blockDevices(node.machine.hardware).filter(({ spec }) => !spec.cdrom);
  const isCapped = node.settings.ofKind('VolumeConfig').some((volume) => volume.provisioning.maxSize !== undefined);
  const hasRoom = ({ drive }: BlockDevice): boolean =>
    (isCapped || drive.contentId !== node.memory.systemDisk) && drive.sizeBytes >= bytesOf(provisioning.minSize ?? '0');
  return (
    disks.find((disk) => labelsOn(node, disk).includes(`u-${name}`)) ??
    disks.find((disk) => hasRoom(disk) && diskMatches(node, disk, provisioning.diskSelector.match ?? 'false'))
  );
}

export function volumesOf(node: TalosNode): Volume[] {
  const { config } = node;
  if (!config || !node.memory.systemDisk) return [];
  const onDisks = config.ofKind('UserVolumeConfig').filter(({ volumeType }) => volumeType !== 'directory');
  return [
    ...onDisks.map((volume) => ({
      id: `u-${volume.name}`,
      mountpoint: `/var/mnt/${volume.name}`,
      device: locate(node, volume),
      required: false,
    })),
    ...config.machine.disks.flatMap(({ device: path, partitions }) => {
      const found = diskAt(node.machine.hardware, path);
      const device = found?.drive.contentId === node.memory.systemDisk ? undefined : found;
      return partitions.map(({ mountpoint }, index) => ({
        id: `${path}-${index + 1}`,
        mountpoint,
        device,
        required: true,
      }));
    }),
  ];
}

/** Formats the volumes that do not exist yet. */
export function provisionVolumes(node: TalosNode): void {
  for (const { id, device } of volumesOf(node)) {
    if (!device || labelsOn(node, device).includes(id)) continue;
    node.talos.platform.disks.write(device.drive.contentId, LABELS, [...labelsOn(node, device), id]);
    node.record('format', { slot: device.drive.slot, disk: device.drive.contentId, volume: id });
  }
}
