import { createHash } from 'node:crypto';
import { fail } from '../api/errors.ts';
import { type Properties, splitList } from '../api/fields.ts';
import { needs } from '../api/route.ts';
import type { Vm, World } from '../world.ts';
import { drivesOf, isCdrom, isFirmware } from './drives.ts';
import { CONFIG_FIELDS, optionsOf } from './keys.ts';
import { nicsOf } from './nics.ts';

export interface VmAddress {
  node: string;
  vmid: string;
}

export const onVm = (...anyOf: string[]): ReturnType<typeof needs> => needs('/vms/{vmid}', ...anyOf);

/** A VM on another node does not exist here. */
export function findVm(world: World, { node, vmid }: VmAddress): Vm | undefined {
  const vm = world.vms.get(vmid);
  return vm?.node === node && vm.type === 'qemu' ? vm : undefined;
}

export function requireVm(world: World, at: VmAddress): Vm {
  return findVm(world, at) ?? fail(`Configuration file 'nodes/${at.node}/qemu-server/${at.vmid}.conf' does not exist`);
}

export function requireUnlocked({ config }: Vm, skip = false): void {
  if (config.lock && !skip) fail(`VM is locked (${config.lock})`);
}

export function requireUnprotected({ config }: Vm, action: string): void {
  if (config.protection === '1') fail(`${action} - protection mode enabled`);
}

export function digestOf({ config, pending, pendingDelete }: Vm): string {
  const sections = [config, pending, pendingDelete].map((section) => Object.entries(section).sort());
  return createHash('sha1').update(JSON.stringify(sections)).digest('hex');
}

export function requireDigest(vm: Vm, digest: string | undefined): void {
  if (digest && digest !== digestOf(vm)) fail('checksum mismatch (file change by other user?)');
}

/** The config as it will be once the pending changes are applied. */
export function intendedConfig({ config, pending, pendingDelete }: Vm): Properties {
  return Object.fromEntries(Object.entries({ ...config, ...pending }).filter(([key]) => !pendingDelete[key]));
}

/** Integers and booleans read back as numbers, and all else as text. */
export function shown(key: string, value: string | undefined): string | number | undefined {
  if (value === undefined) return undefined;
  if (key === 'cipassword') return '**********';
  const type = CONFIG_FIELDS[key]?.type;
  return type === 'integer' || type === 'boolean' ? Number(value) : value;
}

/** A blank value is stored as one space. */
export const printBootOrder = (devices: string[]): string => (devices.length > 0 ? `order=${devices.join(';')}` : ' ');
export const listedBootOrder = (boot: string | undefined): string[] => splitList(optionsOf('boot', boot).order);

/** The first disk, the first CD drive and the first NIC. */
export function defaultBootOrder(config: Properties): string[] {
  const drives = drivesOf(config).filter(([key]) => !isFirmware(key));
  const firsts = [
    drives.find(([, drive]) => !isCdrom(drive)),
    drives.find(([, drive]) => isCdrom(drive)),
    nicsOf(config)[0],
  ];
  return firsts.flatMap((device) => device?.[0] ?? []);
}

export function bootOrderOf(config: Properties): string[] {
  const listed = listedBootOrder(config.boot);
  const { legacy } = optionsOf('boot', config.boot);
  if (legacy === undefined) return listed.length > 0 ? listed : defaultBootOrder(config);
  const cds = drivesOf(config).flatMap(([key, drive]) => (isCdrom(drive) ? key : []));
  const devices: Record<string, string[]> = {
    c: splitList(config.bootdisk),
    d: cds,
    n: nicsOf(config).map(([key]) => key),
  };
  return [...legacy].flatMap((letter) => devices[letter] ?? []);
}

export const memoryOf = (config: Properties): number => Number(optionsOf('memory', config.memory).current ?? 512);
export const cpusOf = (config: Properties): number => Number(config.cores ?? 1) * Number(config.sockets ?? 1);
export const hasAgent = (config: Properties): boolean => optionsOf('agent', config.agent).enabled === '1';

export function canHotplug({ hotplug = '1' }: Properties, feature: string): boolean {
  return splitList(hotplug === '1' ? 'network,disk,usb' : hotplug).includes(feature);
}
