import { fail } from '../api/errors.ts';
import { kindOf, type Storage, type StorageConfig, storageNamed } from './storages.ts';

const FOLDERS: Record<string, string> = { iso: 'template/iso', vztmpl: 'template/cache' };

/** What a volume's id says, whether or not the volume exists. */
export interface VolumeName {
  storage: Storage;
  content: string;
  /** The last part, such as vm-100-disk-0.raw. */
  name: string;
  /** The VM that owns a disk. */
  vmid?: string;
}

export function parseVolid(world: StorageConfig, volid: string): VolumeName {
  const [, storageName = '', rest = ''] = /^([^:]+):(.+)$/.exec(volid) ?? fail(`unable to parse volume ID '${volid}'`);
  const storage = storageNamed(world, storageName);
  const name = rest.slice(rest.lastIndexOf('/') + 1);
  if (kindOf(storage).files) {
    const content = /^(iso(?=\/.+\.(iso|img)$)|vztmpl|import|snippets|backup)\/[^/]+$/i.exec(rest)?.[1];
    const vmid = /(?:^|\/)(\d+)\/[^/]+\.(raw|qcow2|vmdk)$/.exec(rest)?.[1];
    if (!content && !vmid) fail(`unable to parse directory volume name '${rest}'`);
    return { storage, content: content ?? 'images', name, vmid };
  }
  const vmid = /^(?:vm|base)-(\d+)-\S+$/.exec(name)?.[1];
  if (!vmid) fail(`unable to parse ${storage.type === 'zfspool' ? 'zfs' : 'lvm'} volume name '${rest}'`);
  return { storage, content: 'images', name, vmid };
}

/** Where the volume is on the node. */
export function pathOf({ storage, content, name, vmid }: VolumeName): string {
  const { path = `/mnt/pve/${storage.storage}`, vgname, pool } = storage.settings;
  if (!kindOf(storage).files) return `/dev/${vgname ?? `zvol/${pool}`}/${name}`;
  return `${path}/${vmid ? `images/${vmid}` : (FOLDERS[content] ?? content)}/${name}`;
}

const UNITS: Record<string, number> = { T: 2 ** 40, G: 2 ** 30, M: 2 ** 20, K: 2 ** 10 };

/** With no unit it is bytes. */
export function parseSize(size: string | undefined): number {
  return Math.floor(Number.parseFloat(size ?? '0') * (UNITS[size?.at(-1) ?? ''] ?? 1));
}

/** In the largest unit that is exact. */
export function printSize(bytes: number): string {
  const [unit, scale] = Object.entries(UNITS).find(([, each]) => bytes % each === 0) ?? ['', 1];
  return `${bytes / scale}${unit}`;
}
