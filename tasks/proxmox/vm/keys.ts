import type { Need } from '../../../lib/clients/proxmox/index.ts';
import { closest } from '../../../lib/common/suggest.ts';
import { DRIVE_SLOT, isCloudInit, parseDrive } from './model.ts';
import { parseProperties } from './properties.ts';

/** What it takes to write each key of a VM's configuration that is not a drive. */
const CLASSES: [need: Need, families: string][] = [
  ['VM.Config.CPU', 'cores cpu cpulimit cpuunits numa sockets vcpus'],
  ['VM.Config.Memory', 'allow-ksm balloon memory shares'],
  ['VM.Config.HWType', 'acpi audio hostpci hotplug kvm machine rng scsihw serial smbios tablet usb vga watchdog'],
  ['VM.Config.Options', 'agent autostart bios description keyboard localtime migrate_downtime migrate_speed name'],
  ['VM.Config.Options', 'onboot ostype protection reboot startdate startup tags tdf'],
  ['VM.Config.Disk', 'boot bootdisk virtiofs vmstatestorage'],
  ['VM.Config.Network', 'net'],
  ['VM.PowerMgmt', 'freeze'],
  [
    ['VM.Config.Cloudinit', 'VM.Config.Network'],
    'cicustom cipassword citype ciupgrade ciuser ipconfig nameserver searchdomain sshkeys',
  ],
];
const NEEDS = new Map(CLASSES.flatMap(([need, families]) => families.split(' ').map((family) => [family, need])));
const ROOT_ONLY =
  'affinity amd-sev arch args hookscript hugepages intel-tdx ivshmem keephugepages parallel spice_enhancements vmgenid'.split(
    ' ',
  );

/** A key without its number. */
export const familyOf = (key: string): string => key.replace(/\d+$/, '');

/** The key that a misspelt one means. One that is like no other is left to Proxmox, which may be newer than we are. */
export function meantKey(key: string): string | undefined {
  const family = familyOf(key);
  if (NEEDS.has(family) || ROOT_ONLY.includes(family)) return undefined;
  const meant = closest(family, [...NEEDS.keys(), ...ROOT_ONLY]);
  return meant && meant + key.slice(family.length);
}

export function privilegesFor(key: string, value: string | null): Need[] {
  if (!DRIVE_SLOT.test(key)) {
    const need = NEEDS.get(familyOf(key));
    return need ? [need] : [];
  }
  if (value === null) return [['VM.Config.Disk', 'VM.Config.CDROM']];
  const drive = parseDrive(value);
  if (isCloudInit(drive)) return ['VM.Config.Cloudinit', 'VM.Config.CDROM'];
  return [drive.media === 'cdrom' ? 'VM.Config.CDROM' : 'VM.Config.Disk'];
}

/** Whether only root@pam may write this value, or take it away: it reaches into the node. */
export function isRootOnly(key: string, value: string): boolean {
  const family = familyOf(key);
  if (DRIVE_SLOT.test(key)) return parseDrive(value).file?.startsWith('/') === true;
  if (family === 'serial') return value !== 'socket';
  if (family !== 'hostpci' && family !== 'usb') return ROOT_ONLY.includes(family);
  const { host = 'spice', romfile } = parseProperties(value, 'host');
  return host.toLowerCase() !== 'spice' || romfile !== undefined;
}
