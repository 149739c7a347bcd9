import {
  decimal,
  type Field,
  type Fields,
  flag,
  format,
  integer,
  matching,
  oneOf,
  type Properties,
  parseProperties,
  printProperties,
  required,
  since9,
  text,
} from '../api/fields.ts';

/** A parsed drive: `file` is a volume's id, `none`, or STORAGE:GIB for one that is yet to be allocated. */
export type Drive = { file: string } & Record<string, string | undefined>;

const slots = (bus: string, count: number): string[] => Array.from({ length: count }, (_, index) => `${bus}${index}`);
const each = (keys: string[], field: Field): Fields => Object.fromEntries(keys.map((key) => [key, field]));

/** Such as net0 to net31. */
export const numbered = (name: string, count: number, field: Field): Fields => each(slots(name, count), field);

const directions = (name: string, suffixes: string[]): string[] =>
  ['', '_rd', '_wr'].flatMap((direction) => suffixes.map((suffix) => `${name}${direction}${suffix}`));

const volume: Fields = {
  file: required(format(/^(none|cdrom|\/.+|[a-z][\w.-]*:.+)$/i, "unable to parse volume ID '%s'")),
  format: oneOf('raw qcow qed qcow2 vmdk cloop'),
  'import-from': text,
  size: format(/^\d+(\.\d+)?[KMGT]?$/, 'value does not look like a valid disk size'),
};

const anyBus: Fields = {
  ...volume,
  ...each(['backup', 'detect_zeroes', 'replicate', 'shared', 'snapshot'], flag),
  ...each([...directions('bps', ['', '_max_length']), ...directions('iops', ['', '_max', '_max_length'])], integer()),
  ...each(directions('mbps', ['', '_max']), decimal()),
  aio: oneOf('native threads io_uring'),
  cache: oneOf('none writethrough writeback unsafe directsync'),
  discard: oneOf('ignore on'),
  media: oneOf('cdrom disk'),
  rerror: oneOf('ignore report stop'),
  werror: oneOf('enospc ignore report stop'),
  serial: { ...format(/^[-%\w.!~*'()]*$/, 'invalid urlencoded string: %s'), max: 60 },
};
const ata: Fields = { ...anyBus, ssd: flag, wwn: matching(/^0x[0-9a-f]{16}$/i) };
const virtio: Fields = { ...anyBus, iothread: flag, ro: flag };
const scsi: Fields = { ...ata, ...virtio, queues: integer(2), scsiblock: flag, product: text, vendor: text };
const efi: Fields = { ...volume, efitype: oneOf('2m 4m'), 'pre-enrolled-keys': flag, 'ms-cert': text };
const tpm: Fields = { ...volume, format: since9(oneOf('raw qcow2 vmdk')), version: oneOf('v1.2 v2.0') };

const expand = (key: string, value: string): Properties | undefined => (key === 'volume' ? { file: value } : undefined);
const drive = (fields: Fields): Field => ({ type: 'string', properties: { fields, bare: 'file', expand } });

/** In the order in which Proxmox searches the buses. */
export const DRIVE_FIELDS: Fields = {
  ...numbered('ide', 4, drive({ ...ata, model: text })),
  ...numbered('scsi', 31, drive(scsi)),
  ...numbered('virtio', 16, drive(virtio)),
  ...numbered('sata', 6, drive(ata)),
  efidisk0: drive(efi),
  tpmstate0: drive(tpm),
};
export const UNUSED_FIELDS = numbered('unused', 256, drive({ file: required(text) }));

const DRIVE_KEYS = Object.keys(DRIVE_FIELDS);
export const driveName: Field = { type: 'string', values: DRIVE_KEYS };
const EVERY_OPTION = { fields: { ...scsi, ...efi }, bare: 'file', expand };

export const isDrive = (key: string): boolean => Object.hasOwn(DRIVE_FIELDS, key);
export const isUnused = (key: string): boolean => key.startsWith('unused');
/** Holds the firmware's state, and is no disk to the guest. */
export const isFirmware = (key: string): boolean => key === 'efidisk0' || key === 'tpmstate0';

export const parseDrive = (value: string): Drive => ({ file: 'none', ...parseProperties(EVERY_OPTION, value) });
export const printDrive = ({ file, ...options }: Drive): string => printProperties(file, options);

export const isCloudInit = ({ file }: Drive): boolean => /(:|vm-\d+-)cloudinit(\.\w+)?$/.test(file);
export const isCdrom = (drive: Drive): boolean => drive.media === 'cdrom' || isCloudInit(drive);
/** False for an empty drive, the host's own, and a path. */
export const hasVolume = ({ file }: Drive): boolean => /^[^/]+:/.test(file);

export function drivesOf(config: Properties): [key: string, drive: Drive][] {
  return DRIVE_KEYS.flatMap((key) =>
    config[key] === undefined ? [] : [[key, parseDrive(config[key])] as [string, Drive]],
  );
}

/** The drives and the unused disks. */
export function volumeSlotsOf(config: Properties): [key: string, drive: Drive][] {
  const slotsInUse = Object.entries(config).filter(([key]) => isDrive(key) || isUnused(key));
  return slotsInUse
    .map(([key, value]): [string, Drive] => [key, parseDrive(value)])
    .filter(([, found]) => hasVolume(found));
}
