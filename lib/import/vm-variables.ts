import {
  bootOrderOf,
  cloudInitSlot,
  DRIVE_SLOT,
  isOwnVolume,
  labelOf,
  NIC_SLOT,
  parseDrive,
  parseNic,
  slotsOf,
  storageOf,
  type Vm,
} from '../../tasks/proxmox/vm/model.ts';
import { disks, networks } from '../../tasks/proxmox/vm/params/devices.ts';
import { shown } from '../../tasks/proxmox/vm/plan/edit.ts';
import { type Properties, parseProperties, parseSize, printSize } from '../../tasks/proxmox/vm/properties.ts';
import { IchorError } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';
import type { Leaf } from './layers.ts';

/** What site.yaml sets on every VM, and so would change if the inventory were silent. */
const IMPOSED = ['machine', 'bios', 'cpu', 'scsihw', 'vga', 'agent', 'onboot'];
/** What a VM that is rebuilt should have again. */
const KEPT_OPTIONS = /^(balloon|numa|ostype|serial\d)$/;
const NOT_KEPT = /^(hostpci\d+|usb\d+|virtiofs\d+|args|hugepages|affinity|hookscript|startup)$/;
const FIRMWARE_SLOT = /^(efidisk0|tpmstate0)$/;
/** Where site.yaml puts the ISO. */
const ISO_SLOT = 'ide2';

export interface VmDescription {
  /** The variables of site.yaml. */
  vars: Vars;
  /** The parts of `vm_overrides`. */
  overrides: Leaf[];
  /** The keys of the VM that the inventory does not describe. */
  unmanaged: string[];
}

/** Those of the properties that the schema of the slot takes. */
function accepted(slot: string, properties: Properties): Vars {
  const schema = NIC_SLOT.test(slot) ? networks : disks;
  const fields = Object.entries(properties).map(([name, text]): [string, unknown] => [
    name.replaceAll('-', '_'),
    name === 'trunks' ? text.split(';').map(Number) : shown(name, text),
  ]);
  return Object.fromEntries(fields.filter(([name, value]) => schema.safeParse({ [slot]: { [name]: value } }).success));
}

function describeDisk(slot: string, { config }: Vm): Vars {
  const { file, size, ...options } = parseDrive(config[slot] ?? '');
  const storage = storageOf(file);
  if (slot === 'efidisk0') return { storage, efitype: '2m', pre_enrolled_keys: false, ...accepted(slot, options) };
  if (slot === 'tpmstate0') return { storage, version: 'v1.2', ...accepted(slot, options) };
  // Rounded down, since a disk that is smaller than declared would be grown.
  const whole = printSize(Math.floor(parseSize(size) ?? 0));
  return { storage, size: whole, cache: 'none', discard: false, ...accepted(slot, options) };
}

function describeDisks(vm: Vm, mayHaveDataDisk: boolean): VmDescription & { osSlot: string } {
  const { config } = vm;
  const drives = slotsOf(config, DRIVE_SLOT).filter((slot) => parseDrive(config[slot] ?? '').media !== 'cdrom');
  const own = drives.filter((slot) => slot !== ISO_SLOT && isOwnVolume(parseDrive(config[slot] ?? '').file, vm.vmid));
  const candidates = own.filter((slot) => !FIRMWARE_SLOT.test(slot));
  const osSlot = bootOrderOf(config.boot)?.find((slot) => candidates.includes(slot)) ?? candidates[0];
  if (osSlot === undefined) {
    throw new IchorError(`${labelOf(vm)} has no disk of its own to boot from`, { hint: 'Leave it out.' });
  }
  const described: Record<string, Vars | null> = { efidisk0: null, scsi0: null };
  for (const slot of own) described[slot] = describeDisk(slot, vm);

  const { storage, size, ...options } = described[osSlot] ?? {};
  described[osSlot] = { storage: '{{ vm_storage }}', size: '{{ vm_os_disk }}', ...options };
  const vars: Vars = { vm_storage: storage, vm_os_disk: size, vm_data_disk: null };
  if (mayHaveDataDisk && osSlot === 'scsi0' && described.scsi1) {
    const { storage: dataStorage, size: dataSize, ...dataOptions } = described.scsi1;
    Object.assign(vars, { vm_data_disk: dataSize, vm_data_storage: dataStorage === storage ? undefined : dataStorage });
    described.scsi1 = dataOptions;
  }
  if (described.efidisk0 && described.efidisk0.storage === storage) described.efidisk0.storage = '{{ vm_storage }}';
  const overrides = Object.entries(described).map(([slot, value]) => ({ path: ['disks', slot], value }));
  return { vars, overrides, osSlot, unmanaged: drives.filter((slot) => !own.includes(slot)) };
}

function describeNetwork({ config }: Vm): Omit<VmDescription, 'unmanaged'> {
  const vars: Vars = {};
  // The default of vm_bridge would give it that NIC.
  const overrides: Leaf[] = config.net0 === undefined ? [{ path: ['networks', 'net0'], value: null }] : [];
  for (const slot of slotsOf(config, NIC_SLOT)) {
    const { macaddr, ...nic } = accepted(slot, parseNic(config[slot] ?? ''));
    const { bridge, tag, ...options } = nic;
    if (slot === 'net0') Object.assign(vars, { vm_bridge: bridge, vm_vlan: tag });
    overrides.push(
      { path: ['networks', slot], value: slot === 'net0' ? options : nic },
      // Leases and patches may hang on it.
      { path: ['networks', slot, 'macaddr'], value: macaddr, personal: true },
    );
  }
  const ipconfig = cloudInitSlot(config) === undefined ? '' : (config.ipconfig0 ?? '');
  const { ip, gw, ...ipv6 } = parseProperties(ipconfig);
  if (ip === undefined || ip === 'dhcp') return { vars, overrides };
  if (Object.keys(ipv6).length > 0)
    overrides.push({ path: ['cloud_init', 'ipconfig0'], value: ipconfig, personal: true });
  if (config.nameserver) overrides.push({ path: ['cloud_init', 'nameserver'], value: config.nameserver });
  return { vars: { ...vars, ip, gateway: gw }, overrides };
}

/** The variables with which site.yaml finds nothing to change on the VM, and would make one like it. */
export function describeVm(vm: Vm, { mayHaveDataDisk }: { mayHaveDataDisk: boolean }): VmDescription {
  const { config, vmid, node, pool } = vm;
  const { osSlot, ...storage } = describeDisks(vm, mayHaveDataDisk);
  const network = describeNetwork(vm);
  const setting = (key: string): unknown => shown(key, config[key]);
  const memory = Number(parseProperties(config.memory ?? '', 'current').current ?? 512);
  const keys = Object.keys(config).sort();
  const overrides: Leaf[] = [
    ...IMPOSED.map((key) => ({ path: [key], value: setting(key) })),
    ...(Number(config.sockets) > 1 ? [{ path: ['sockets'], value: setting('sockets') }] : []),
    ...(pool === undefined ? [] : [{ path: ['pool'], value: pool }]),
    ...storage.overrides,
    ...network.overrides,
    ...keys.filter((key) => KEPT_OPTIONS.test(key)).map((key) => ({ path: ['options', key], value: setting(key) })),
    // Only a new VM needs the ISO. Under one that boots from CD first, it would halt the node.
    { path: ['boot'], value: [osSlot, ISO_SLOT] },
    { path: ['ignore_changes'], value: ['boot', ISO_SLOT] },
  ];
  const vars = { vmid, proxmox_node: node, vm_cores: setting('cores') ?? 1, vm_memory: memory };
  return {
    vars: { ...vars, ...storage.vars, ...network.vars },
    overrides,
    unmanaged: [...storage.unmanaged, ...keys.filter((key) => NOT_KEPT.test(key))],
  };
}
