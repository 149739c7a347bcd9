import type { Drive, Hardware } from '../types.ts';
import { COMPARISONS, glob, UNITS } from './cel.ts';
import type { MachineConfig } from './config.ts';

/** A drive as Linux names it. */
export interface BlockDevice {
  id: string;
  drive: Drive;
  spec: {
    dev_path: string;
    size: number;
    readonly: boolean;
    cdrom: boolean;
    rotational: boolean;
    model: string;
    transport: string;
    bus_path: string;
    symlinks: string[];
  };
}

function device(id: string, drive: Drive): BlockDevice {
  const { slot, cdrom, serial } = drive;
  const bus = slot.replace(/\d+$/, '');
  const number = Number(slot.slice(bus.length));
  const product = cdrom ? 'DVD-ROM' : 'HARDDISK';
  const byId: Record<string, string | undefined> = {
    scsi: `scsi-0QEMU_QEMU_${product}_${serial ?? `drive-${slot}`}`,
    virtio: serial && `virtio-${serial}`,
  };
  const name = bus in byId ? byId[bus] : `ata-QEMU_${product}_${serial ?? `QM0000${number + 1}`}`;
  const spec = {
    dev_path: `/dev/${id}`,
    size: drive.sizeBytes,
    readonly: false,
    cdrom,
    rotational: !cdrom,
    model: bus === 'virtio' ? '' : `QEMU ${product}`,
    transport: bus in byId ? 'virtio' : 'ata',
    bus_path: `/pci0000:00/0000:00:05.0/${bus}/0:0:0:${number}`,
    symlinks: name ? [`/dev/disk/by-id/${name}`] : [],
  };
  return { id, drive, spec };
}

/**
 * Sorted by name. SCSI letters go by which disk answers first, and here the last slot always does, so that whatever
 * counts on /dev/sda being scsi0 is caught.
 */
export function blockDevices({ drives }: Hardware): BlockDevice[] {
  const sorted = drives
    .filter(({ slot }) => /^(scsi|virtio|sata|ide)\d+$/.test(slot))
    .sort((a, b) => a.slot.localeCompare(b.slot, 'en', { numeric: true }));
  const disks = sorted.filter(({ cdrom }) => !cdrom);
  const isVirtio = ({ slot }: Drive): boolean => slot.startsWith('virtio');
  const lettered = (prefix: string) => (drive: Drive, index: number) =>
    device(prefix + String.fromCharCode(97 + index), drive);
  return [
    ...disks
      .filter((drive) => !isVirtio(drive))
      .reverse()
      .map(lettered('sd')),
    ...sorted.filter(({ cdrom }) => cdrom).map((drive, index) => device(`sr${index}`, drive)),
    ...disks.filter(isVirtio).map(lettered('vd')),
  ];
}

export function diskAt(hardware: Hardware, path: string | undefined): BlockDevice | undefined {
  return blockDevices(hardware).find(
    ({ spec }) => !spec.cdrom && [spec.dev_path, ...spec.symlinks].includes(path ?? ''),
  );
}

export function bytesOf(size: string): number {
  const [, amount, unit = ''] = /([\d.]+)\s*(\w*)/.exec(size) ?? [];
  return Number(amount) * (UNITS[unit] ?? UNITS[`${unit}B`] ?? 1);
}

function fits({ spec }: BlockDevice, key: string, wanted: string): boolean {
  if (key === 'size') return COMPARISONS[/^[<>=]+/.exec(wanted)?.[0] ?? '==']?.(spec.size, bytesOf(wanted)) === true;
  const actual: Record<string, string> = { model: spec.model, busPath: spec.bus_path, type: 'hdd' };
  return glob(wanted, actual[key] ?? '');
}

/** A selector beats `disk`, and takes the first match. */
export function installDisk(hardware: Hardware, config: MachineConfig): BlockDevice | undefined {
  const { disk, diskSelector } = config.machine.install;
  if (!diskSelector) return diskAt(hardware, disk);
  const terms = Object.entries(diskSelector);
  return blockDevices(hardware).find(
    (each) => !each.spec.cdrom && terms.every(([key, value]) => fits(each, key, `${value}`)),
  );
}
