import { createHash, randomBytes } from 'node:crypto';
import { IchorError } from '../../../lib/sdk/index.ts';
import { type Config, labelOf, type Owner, tagsOf, uuidOf, type Vm } from './model.ts';

// A clone inherits tags and description, so the tag alone proves nothing. A VM is ours if it also has an SMBIOS UUID
// that is signed for its cluster and id, or else a stamp in its description that names them. A clone has neither.

const VERSION = '1';
const STAMP = /\s*<!-- ichor:(\d+) ([^>]*?) -->/g;

export type Kind = 'vm' | 'template';

/** `unfinished` is ours too: it was cloned or created, and has not been given all its settings yet. */
export type Standing = 'ours' | 'unfinished' | 'unmarked' | 'foreign';

function sha256(...parts: (string | number)[]): string {
  return createHash('sha256').update(parts.join('\n')).digest('hex');
}

/** A version 8 UUID whose first half is random, so that a rebuilt VM is told from the one before. */
export function signedUuid(owner: Owner, vmid: number, random = randomBytes(8).toString('hex')): string {
  const head = `${random.slice(0, 8)}-${random.slice(8, 12)}-8${random.slice(13, 16)}`;
  const signature = sha256('ichor', VERSION, owner.name, vmid, head);
  return `${head}-a${signature.slice(0, 3)}-${signature.slice(3, 15)}`;
}

function isSigned({ config, vmid }: Vm, owner: Owner): boolean {
  const uuid = uuidOf(config);
  return uuid !== undefined && uuid === signedUuid(owner, vmid, uuid.replaceAll('-', ''));
}

/** A locally administered MAC, the same each time that the VM is built, so that it gets its DHCP lease back. */
export function derivedMac(owner: Owner, name: string, slot: string): string {
  const bytes = sha256('ichor mac', owner.name, name, slot).slice(0, 10).match(/../g) ?? [];
  return ['02', ...bytes].join(':').toUpperCase();
}

export interface Stamp {
  cluster: string;
  kind: Kind;
  vmid: number;
  uuid?: string;
  stage?: 'unfinished';
  /** The file that a template was made from. */
  image?: string;
  /** A hash of the URL from which that file came. */
  origin?: string;
}

/** An HTML comment, which Proxmox's notes panel does not show. */
export function printStamp(stamp: Stamp): string {
  const fields = Object.entries(stamp).filter(([, value]) => value !== undefined);
  return `<!-- ichor:${VERSION} ${fields.map((field) => field.join('=')).join(' ')} -->`;
}

/** The stamp's fields, unless it was inherited from another VM. */
export function stampOf(vm: Vm): Record<string, string | undefined> | undefined {
  for (const [, version, text = ''] of (vm.config.description ?? '').matchAll(STAMP)) {
    if (version !== VERSION) {
      throw new IchorError(`${labelOf(vm)} bears a mark of version ${version}, which this ichor cannot read`, {
        hint: 'Use the newer ichor that made it.',
      });
    }
    const fields: Record<string, string> = Object.fromEntries(text.split(' ').map((field) => field.split('=')));
    const sameUuid = fields.uuid === undefined || fields.uuid === uuidOf(vm.config);
    if (fields.vmid === String(vm.vmid) && sameUuid) return fields;
  }
  return undefined;
}

/** The description as its reader wrote it. */
export function notesOf(config: Config): string {
  return (config.description ?? '').replace(STAMP, '').trimEnd();
}

export function describedAs(notes: string, stamp: string | undefined): string {
  return [notes, stamp].filter(Boolean).join('\n\n');
}

/** New notes for a description, with whatever stamp it has. */
export function withNotes(config: Config, notes: string): string {
  return describedAs(notes, config.description?.match(STAMP)?.join('').trim());
}

export function isMark(tag: string): boolean {
  return /^ichor-/i.test(tag);
}

export function otherMark(tags: readonly string[], owner: Owner): string | undefined {
  return tags.find((tag) => isMark(tag) && tag.toLowerCase() !== owner.mark);
}

export function standingOf(vm: Vm, owner: Owner, kind: Kind): Standing {
  const stamp = stampOf(vm);
  const stamped = stamp?.cluster === owner.name && stamp.kind === kind;
  if (stamped && stamp.stage === 'unfinished') return 'unfinished';
  const tags = tagsOf(vm.config);
  const tagged = tags.some((tag) => tag.toLowerCase() === owner.mark);
  if (tagged && (stamped || (kind === 'vm' && isSigned(vm, owner)))) return 'ours';
  const beingMadeByAnother = stamp?.stage === 'unfinished' && stamp.cluster !== owner.name;
  return beingMadeByAnother || otherMark(tags, owner) !== undefined ? 'foreign' : 'unmarked';
}

/** The VM's tags with our mark, and without any that it inherited from another cluster's template. */
export function markedTags(tags: readonly string[], owner: Owner): string {
  return [...tags.filter((tag) => !isMark(tag)), owner.mark].join(';');
}

/** What marks a VM as ours without touching anything that its guest can see. */
export function adoptionValues(vm: Vm, owner: Owner, kind: Kind): Record<string, string> {
  const stamp = printStamp({ cluster: owner.name, kind, vmid: vm.vmid, uuid: uuidOf(vm.config) });
  return { tags: markedTags(tagsOf(vm.config), owner), description: describedAs(notesOf(vm.config), stamp) };
}
