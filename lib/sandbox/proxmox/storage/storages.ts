import type { Table } from '../../core/index.ts';
import { badParameters, fail } from '../api/errors.ts';
import { format, listOf } from '../api/fields.ts';
import type { Lock } from '../locks.ts';

const MIB = 2 ** 20;

interface Kind {
  /** Volumes are files in folders, so it can hold ISOs too. */
  files: boolean;
  /** Sizes are rounded up to this. */
  step: number;
  linkedClones: boolean;
  /** The setting that says where it is. */
  location: string;
  alwaysShared?: boolean;
  /** A disk takes its whole size when it is made. */
  thick?: boolean;
  /** It takes snapshots of raw disks. */
  snapshots?: boolean;
  /** The other settings that it takes. */
  options?: string[];
}

export const KINDS = {
  dir: { files: true, step: 1024, linkedClones: true, location: 'path', options: ['is_mountpoint', 'preallocation'] },
  btrfs: { files: true, step: 1024, linkedClones: true, location: 'path', snapshots: true, options: ['is_mountpoint'] },
  nfs: {
    files: true,
    step: 1024,
    linkedClones: true,
    location: 'export',
    alwaysShared: true,
    options: ['server', 'path', 'options'],
  },
  lvm: { files: false, step: 4 * MIB, linkedClones: false, location: 'vgname', thick: true },
  lvmthin: {
    files: false,
    step: 4 * MIB,
    linkedClones: true,
    location: 'thinpool',
    snapshots: true,
    options: ['vgname'],
  },
  zfspool: {
    files: false,
    step: MIB,
    linkedClones: true,
    location: 'pool',
    thick: true,
    snapshots: true,
    options: ['sparse'],
  },
} satisfies Record<string, Kind>;

export interface Storage {
  storage: string;
  type: keyof typeof KINDS;
  content: string[];
  shared: boolean;
  /** Empty means every node. */
  nodes: string[];
  disabled: boolean;
  /** Such as path or vgname. */
  settings: Record<string, string>;
  totalBytes?: number;
  /** Taken by data that the sandbox does not list, such as what guests have written. */
  otherBytes?: number;
}

/** The part of the world that says which storages there are. */
export interface StorageConfig {
  readonly storages: Table<Storage>;
}

export const kindOf = (storage: Storage): Kind => KINDS[storage.type];
export const takesAnyFormat = (storage: Storage): boolean => kindOf(storage).files && storage.type !== 'btrfs';

export const isThick = (storage: Storage): boolean => Boolean(kindOf(storage).thick) && storage.settings.sparse !== '1';
export const isOn = ({ nodes }: Storage, node: string): boolean => nodes.length === 0 || nodes.includes(node);

export function storagesOn(world: StorageConfig, node: string): Storage[] {
  return world.storages.values().filter((storage) => isOn(storage, node) && !storage.disabled);
}

export function storageNamed(world: StorageConfig, name: string): Storage {
  return world.storages.get(name) ?? fail(`storage '${name}' does not exist`);
}

export function requireStorage(world: StorageConfig, node: string, name: string): Storage {
  const storage = storageNamed(world, name);
  if (storage.disabled) fail(`storage '${name}' is disabled`);
  if (!isOn(storage, node)) fail(`storage '${name}' is not available on node '${node}'`);
  return storage;
}

export function requireImageStorage(world: StorageConfig, node: string, name: string): Storage {
  const storage = requireStorage(world, node, name);
  if (!storage.content.includes('images')) badParameters({ storage: `storage '${name}' does not support vm images` });
  return storage;
}

export function storageLock(node: string, { storage, shared }: Storage): Lock {
  if (shared) {
    return {
      name: `storage-${storage}`,
      timeoutMessage: `cfs-lock 'storage-${storage}' error: got lock request timeout`,
    };
  }
  const timeoutMessage = `can't lock file '/var/lock/pve-manager/pve-storage-${storage}' - got timeout`;
  return { name: `storage-${storage}@${node}`, timeoutMessage };
}

export const contentList = listOf(
  format(/^(images|rootdir|vztmpl|iso|backup|snippets|import|none)$/, "invalid content type '%s'"),
);
