import { createHash } from 'node:crypto';
import { isUnknown, type Unknown } from '../../../../lib/sdk/index.ts';
import { familyOf } from '../keys.ts';
import type { Config } from '../model.ts';
import { hotplugs, memoryOf } from '../model.ts';
import { keyLines } from '../params/cloud-init.ts';
import type { VmParams } from '../params/vm.ts';
import {
  type Properties,
  parseProperties,
  patched,
  printProperties,
  sameValue,
  wireProperties,
  wireText,
} from '../properties.ts';
import { type Comparison, type Edit, shown } from './edit.ts';

/** A key of the VM's configuration that is not a drive or a NIC. */
export interface Setting {
  key: string;
  field: string;
  under?: string;
  /** Whole text, or properties to merge into those that are there. Null deletes the key. */
  value: string | Record<string, string | null> | null | Unknown;
}

const OWN_PARAMETERS = [
  'memory',
  'cores',
  'sockets',
  'cpu',
  'machine',
  'bios',
  'scsihw',
  'vga',
  'agent',
  'onboot',
  'protection',
] as const;

const BARE_PROPERTY: Properties = {
  agent: 'enabled',
  cpu: 'cputype',
  hostpci: 'host',
  machine: 'type',
  memory: 'current',
  rng: 'source',
  startup: 'order',
  usb: 'host',
  vga: 'type',
  virtiofs: 'dirid',
  watchdog: 'model',
};

/** Keys whose properties are managed one by one, so that `cpu: host` keeps the CPU's flags. */
const MERGED = /^(agent|cpu|machine|memory|vga|smbios1)$/;

/** What an unset key or property means. */
const DEFAULTS: Properties = {
  acpi: '1',
  agent: '0',
  'agent.enabled': '0',
  'agent.fstrim_cloned_disks': '0',
  'agent.type': 'virtio',
  bios: 'seabios',
  ciupgrade: '1',
  cores: '1',
  cpu: 'kvm64',
  'cpu.cputype': 'kvm64',
  hotplug: 'network,disk,usb',
  'hostpci.pcie': '0',
  'hostpci.rombar': '1',
  'hostpci.x-vga': '0',
  kvm: '1',
  machine: 'pc',
  'machine.type': 'pc',
  memory: '512',
  numa: '0',
  onboot: '0',
  ostype: 'other',
  protection: '0',
  scsihw: 'lsi',
  sockets: '1',
  tablet: '1',
  vga: 'std',
  'vga.type': 'std',
};

export const CLOUD_INIT_KEY = /^(ci(user|password|type|upgrade|custom)|sshkeys|nameserver|searchdomain|ipconfig\d+)$/;
const ALWAYS_LIVE = /^(onboot|protection|startup|shares|cpulimit|cpuunits|hookscript|vmstatestorage|migrate_.*)$/;

/** Proxmox lowers what is above it. */
const MOST_CPU_UNITS = 10_000;

const bareOf = (key: string): string => BARE_PROPERTY[familyOf(key)] ?? '';

type Declared = VmParams['options'][string] | Unknown | undefined;

function settingOf(key: string, declared: Declared, field: string, under?: string): Setting[] {
  if (declared === undefined) return [];
  if (declared === null || isUnknown(declared)) return [{ key, field, under, value: declared }];
  const bare = bareOf(key);
  const text =
    typeof declared === 'object' ? printProperties(patched({}, wireProperties(declared)), bare) : wireText(declared);
  return [{ key, field, under, value: MERGED.test(key) ? parseProperties(text, bare) : text }];
}

function cloudInitSettings({ cloud_init }: VmParams): Setting[] {
  const { user, password, ssh_keys, nameserver, searchdomain, upgrade, ...rest } = cloud_init ?? {};
  const ipconfigs = Object.entries(rest).filter(([key]) => key.startsWith('ipconfig'));
  const joined = (list: string[] | Unknown | null | undefined, join: (list: string[]) => string): Declared => {
    if (!Array.isArray(list)) return list;
    return list.length > 0 ? join(list) : null;
  };
  const entries: [key: string, field: string, declared: Declared][] = [
    ['ciuser', 'user', user],
    ['cipassword', 'password', password],
    // Proxmox wants this one value percent-encoded, before the request's own encoding.
    ['sshkeys', 'ssh_keys', joined(ssh_keys, (keys) => encodeURIComponent(`${keys.join('\n')}\n`))],
    ['nameserver', 'nameserver', joined(nameserver, (list) => list.join(' '))],
    ['searchdomain', 'searchdomain', joined(searchdomain, (list) => list.join(' '))],
    ['ciupgrade', 'upgrade', upgrade],
    ...ipconfigs.map(([key, value]): [string, string, Declared] => [key, key, value as Declared]),
  ];
  return entries.flatMap(([key, field, declared]) => settingOf(key, declared, `cloud_init.${field}`));
}

export function declaredSettings(params: VmParams): Setting[] {
  const pci = Object.entries(params.hostpci).map(([key, device]): Setting => {
    const { x_vga, ...rest } = device ?? {};
    const value = device && wireProperties({ host: null, ...rest, 'x-vga': x_vga });
    return { key, field: key, under: 'hostpci', value };
  });
  return [
    ...OWN_PARAMETERS.flatMap((key) => settingOf(key, params[key], key)),
    ...pci,
    ...cloudInitSettings(params),
    ...Object.entries(params.options).flatMap(([key, declared]) => settingOf(key, declared, key, 'options')),
  ];
}

/** The text to write for a setting, over what is there. */
export function textOf({ key, value }: Setting, present?: string): string | null | Unknown {
  if (value === null || typeof value !== 'object') return value;
  const bare = bareOf(key);
  const base = parseProperties(present ?? (key === 'agent' ? '1' : ''), bare);
  return printProperties(patched(base, value), bare);
}

function decodeKeys(text: string): string[] {
  try {
    return keyLines(decodeURIComponent(text));
  } catch {
    return [text];
  }
}

function sameProperty(key: string, property: string, present: string | undefined, wanted: string | undefined): boolean {
  // Proxmox pins the machine's version by itself for Windows guests.
  const pinned = key === 'machine' ? /^pc-(q35|i440fx)-/.exec(present ?? '')?.[1] : undefined;
  if (pinned !== undefined && wanted === (pinned === 'q35' ? 'q35' : 'pc')) return true;
  return sameValue(present, wanted, DEFAULTS[`${familyOf(key)}.${property}`]);
}

function isSame(key: string, present: string | undefined, wanted: string | null): boolean {
  if (wanted === null) return present === undefined;
  const actual = present ?? DEFAULTS[key];
  if (actual === undefined) return false;
  // A 1 asks for any id.
  if (key === 'cipassword' || (key === 'vmgenid' && wanted === '1' && actual !== '0')) return true;
  if (key === 'cpuunits' && Number(actual) === Math.min(Number(wanted), MOST_CPU_UNITS)) return true;
  if (key === 'sshkeys') return decodeKeys(actual).sort().join() === decodeKeys(wanted).sort().join();
  if (key === 'hotplug') {
    const features = ['network', 'disk', 'usb', 'memory', 'cpu', 'cloudinit'] as const;
    return features.every((name) => hotplugs({ hotplug: actual }, name) === hotplugs({ hotplug: wanted }, name));
  }
  if (/^(args|affinity|ciuser|nameserver|searchdomain)$/.test(key)) return actual.trim() === wanted.trim();
  const [a, b] = [parseProperties(actual, bareOf(key)), parseProperties(wanted, bareOf(key))];
  return Object.keys({ ...a, ...b }).every((property) => sameProperty(key, property, a[property], b[property]));
}

function isLive(key: string, wanted: string | null, { config, pending }: Comparison['vm']): boolean {
  if (ALWAYS_LIVE.test(key)) return true;
  // Proxmox has tried it, and could not.
  if (pending[key] === wanted) return false;
  if (key === 'balloon') return (config.balloon === '0') === (wanted === '0') && Number(wanted) <= memoryOf(config);
  if (key === 'memory') return hotplugs(config, 'memory') && memoryOf({ memory: wanted ?? '' }) > memoryOf(config);
  if (key === 'hotplug') return !/memory|cpu/.test(`${config.hotplug} ${wanted}`);
  return (key === 'vcpus' && hotplugs(config, 'cpu')) || (key === 'tablet' && hotplugs(config, 'usb'));
}

function fingerprint(line: string): string {
  const [, blob = '', comment = ''] = /(AAAA\S+)\s*(.*)/.exec(line) ?? [];
  const hash = createHash('sha256').update(Buffer.from(blob, 'base64')).digest('base64');
  return `SHA256:${hash.slice(0, 12)} ${comment}`.trim();
}

export function shownSetting(key: string, text: string | Unknown | null | undefined): unknown {
  if (typeof text !== 'string') return text ?? null;
  if (key === 'cipassword') return '(hidden)';
  return key === 'sshkeys' ? decodeKeys(text).map(fingerprint) : shown(key, text);
}

const isPinnedForWindows = ({ ostype = '', machine = '' }: Config): boolean =>
  ostype.startsWith('w') && /^pc-i440fx-[^,]+$/.test(machine);

export function settingEdits({ params, vm }: Comparison): Edit[] {
  return declaredSettings(params).flatMap((setting): Edit[] => {
    const { key, field, under } = setting;
    const present = vm.config[key];
    const value = textOf(setting, present);
    if (!isUnknown(value) && isSame(key, present, value)) return [];
    if (key === 'machine' && value === null && isPinnedForWindows(vm.config)) return [];
    // Only a dry run gets here with an unknown, and it takes no step.
    const text = isUnknown(value) ? '' : value;
    const from = shownSetting(key, present ?? DEFAULTS[key]);
    const waitsForBoot = CLOUD_INIT_KEY.test(key) && !params.cloud_init?.restart;
    return [
      {
        action: value === null ? 'delete' : 'update',
        field,
        under,
        from,
        to: shownSetting(key, value),
        note: waitsForBoot ? 'the guest sees it when Proxmox next starts the VM' : undefined,
        live: waitsForBoot || isLive(key, text, vm),
        step: { kind: 'set', key, value: text },
      },
    ];
  });
}
