import { randomUUID } from 'node:crypto';
import type { Slice, Table } from '../../core/index.ts';
import type { Timing } from '../../core/timing.ts';
import type { Guests, Medium } from '../../types.ts';
import { fail } from '../api/errors.ts';
import type { Locks } from '../locks.ts';
import { parseVolid, pathOf } from './names.ts';
import { isThick, kindOf, type Storage, type StorageConfig, storageLock, takesAnyFormat } from './storages.ts';

/** A disk or a file. The sandbox keeps what is known about the bytes, not the bytes. */
export interface Volume {
  volid: string;
  /** Unset on shared storage. */
  node?: string;
  content: string;
  format: string;
  size: number;
  ctime: number;
  vmid?: string;
  contentId: string;
  medium?: Medium;
  /** Of a file, by algorithm. */
  checksums?: Record<string, string>;
  /** The size of the disk that an image file holds. */
  virtualSize?: number;
  /** The base that a linked clone depends on, where the storage tracks it. */
  parent?: string;
  /** An EFI disk's keys are fixed when it is allocated. */
  preEnrolledKeys?: boolean;
}

export interface DiskOrder {
  node: string;
  storage: Storage;
  vmid: string;
  size: number;
  format?: string;
  /** Without it, the lowest free vm-ID-disk-N. */
  name?: string;
  /** Its content is copied. */
  source?: Volume;
  linked?: boolean;
  preEnrolledKeys?: boolean;
}

/** A line of the record from which tests learn whether a disk was replaced or lost. */
interface VolumeEvent {
  event: 'allocated' | 'detached' | 'freed';
  volid: string;
  vmid?: number;
  node?: string;
  contentId?: string;
}

interface Growth {
  volid: string;
  vmid: number;
  from: number;
  to: number;
}

/** What volumes need of the world. */
interface VolumeWorld extends StorageConfig {
  readonly guests: Guests;
  readonly locks: Locks;
  readonly timing: Timing;
}

const CAPACITY = 4 * 2 ** 40;

const keyOf = (node: string | undefined, volid: string): string => `${node ?? ''} ${volid}`;
const roundUp = (storage: Storage, size: number): number =>
  Math.ceil(size / kindOf(storage).step) * kindOf(storage).step;

function volidOf({ storage, vmid, source, linked }: DiskOrder, name: string, format: string): string {
  const base = linked && source && storage.type !== 'lvmthin' ? `${source.volid.split(':')[1]}/` : '';
  return `${storage.storage}:${base}${kindOf(storage).files ? `${vmid}/${name}.${format}` : name}`;
}

export class Volumes {
  readonly growth: Table<Growth>;
  private readonly rows: Table<Volume>;
  private readonly events: Table<VolumeEvent>;
  private eventCount: number;

  constructor(
    private readonly world: VolumeWorld,
    slice: Slice,
  ) {
    this.rows = slice.table('volumes');
    this.events = slice.table('volume-events');
    this.growth = slice.table('volume-growth');
    this.eventCount = this.events.keys().length;
  }

  find(node: string, volid: string): Volume | undefined {
    return this.rows.get(keyOf(node, volid)) ?? this.rows.get(keyOf(undefined, volid));
  }

  require(node: string, volid: string): Volume {
    parseVolid(this.world, volid);
    return this.find(node, volid) ?? fail(`volume '${volid}' does not exist`);
  }

  all(): Volume[] {
    return this.rows.values();
  }

  on(node: string, { storage }: Storage): Volume[] {
    return this.all().filter((volume) => (volume.node ?? node) === node && volume.volid.startsWith(`${storage}:`));
  }

  /** The guests write next to nothing, so a thin disk takes no room, and may be larger than its storage. */
  usageOf(node: string, storage: Storage): { total: number; used: number; avail: number } {
    const { totalBytes: total = CAPACITY, otherBytes = 0 } = storage;
    const solid = this.on(node, storage).filter(({ content }) => content !== 'images' || isThick(storage));
    const used = Math.min(
      total,
      solid.reduce((sum, { size }) => sum + size, otherBytes),
    );
    return { total, used, avail: total - used };
  }

  grow(node: string, volume: Volume, size: number): void {
    const name = parseVolid(this.world, volume.volid);
    const { storage } = name;
    const to = roundUp(storage, size);
    if (volume.format === 'vmdk') fail("can't resize this image format");
    if (isThick(storage) && to - volume.size > this.usageOf(node, storage).avail) {
      if (storage.type === 'lvm') fail(`error resizing volume '${pathOf(name)}':   Insufficient free space`);
      fail(
        `zfs error: cannot set property for '${storage.settings.pool}/${name.name}': size is greater than available space`,
      );
    }
    this.save({ ...volume, size: to });
    const { volid, vmid, size: from } = volume;
    this.growth.set(String(this.growth.keys().length), { volid, vmid: Number(vmid), from, to });
  }

  save(volume: Volume): void {
    this.rows.set(keyOf(volume.node, volume.volid), volume);
  }

  /** The same content under another name or on another node. */
  rename(volume: Volume, changes: Partial<Volume>): Volume {
    const renamed = { ...volume, ...changes };
    this.rows.delete(keyOf(volume.node, volume.volid));
    this.save(renamed);
    return renamed;
  }

  /** The id that a disk would get now. */
  freeVolid(order: DiskOrder, format: string): string {
    const { node, storage, vmid } = order;
    const owned = this.on(node, storage).filter((volume) => volume.vmid === vmid);
    const taken = owned.map(({ volid }) => /-disk-(\d+)(\.\w+)?$/.exec(volid)?.[1]);
    let number = 0;
    while (taken.includes(String(number))) number += 1;
    return volidOf(order, order.name ?? `vm-${vmid}-disk-${number}`, format);
  }

  allocate(order: DiskOrder): Promise<Volume> {
    const { node, storage, vmid, source, format = 'raw' } = order;
    return this.locked(node, storage, () => {
      if (format !== 'raw' && !takesAnyFormat(storage)) fail(`unsupported format '${format}'`);
      const volid = this.freeVolid(order, format);
      if (this.find(node, volid)) fail(`disk image '${pathOf(parseVolid(this.world, volid))}' already exists`);
      if (!order.linked) this.requireRoom(order, volid);
      const volume: Volume = {
        volid,
        node: storage.shared ? undefined : node,
        content: 'images',
        format,
        size: roundUp(storage, order.size),
        ctime: Math.floor(Date.now() / 1000),
        vmid,
        contentId: randomUUID(),
        medium: source?.medium,
        parent: order.linked && storage.type !== 'lvmthin' ? source?.volid : undefined,
        preEnrolledKeys: order.preEnrolledKeys ?? source?.preEnrolledKeys,
      };
      if (source) this.world.guests.copyContent(source.contentId, volume.contentId);
      this.save(volume);
      this.note('allocated', volume);
      return volume;
    });
  }

  /** Renames a disk to what linked clones can be made from, and gives its new id. */
  makeBase(node: string, volume: Volume): Promise<string> {
    const volid = volume.volid.replace(/vm(-[^/]+)$/, 'base$1');
    return this.locked(node, parseVolid(this.world, volid).storage, () => this.rename(volume, { volid }).volid);
  }

  requireNoClones({ volid, node }: Volume): void {
    if (this.all().some((other) => other.parent === volid && other.node === node)) {
      fail(`base volume '${volid}' is still in use by linked cloned`);
    }
  }

  free(node: string, volume: Volume): Promise<void> {
    return this.locked(node, parseVolid(this.world, volume.volid).storage, () => {
      this.requireNoClones(volume);
      this.discard(volume);
    });
  }

  /** Frees a volume without the storage's lock, to clean up after a failure. */
  discard(volume: Volume): void {
    this.rows.delete(keyOf(volume.node, volume.volid));
    this.world.guests.discardContent(volume.contentId);
    if (volume.content === 'images') this.note('freed', volume);
  }

  note(event: VolumeEvent['event'], { volid, vmid, node, contentId }: Volume): void {
    this.events.set(String(this.eventCount++), { event, volid, vmid: Number(vmid), node, contentId });
  }

  history(): VolumeEvent[] {
    return this.events.values();
  }

  private requireRoom({ node, storage, size }: DiskOrder, volid: string): void {
    if (!isThick(storage)) return;
    const { avail } = this.usageOf(node, storage);
    if (roundUp(storage, size) <= avail) return;
    if (storage.type === 'lvm') fail(`not enough free space (${avail} < ${size})`);
    fail(`zfs error: cannot create '${storage.settings.pool}/${volid.split(':')[1]}': out of space`);
  }

  private locked<Value>(node: string, storage: Storage, work: () => Value): Promise<Value> {
    return this.world.locks.holding(storageLock(node, storage), async () => {
      await this.world.timing.wait('volume');
      return work();
    });
  }
}
