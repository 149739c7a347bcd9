import type { Drive as GuestDrive, Hardware } from '../../types.ts';
import { filterOf } from '../firewall/filter.ts';
import type { Vm, World } from '../world.ts';
import { instanceIdOf } from './cloud-init.ts';
import { bootOrderOf, hasAgent, memoryOf } from './config.ts';
import { drivesOf, isCdrom, isCloudInit, isFirmware, parseDrive } from './drives.ts';
import { optionsOf } from './keys.ts';
import { nicsOf } from './nics.ts';
import { sshKeysOf } from './settings.ts';
import { cablingOf } from './taps.ts';

export const guestId = ({ vmid }: Vm): string => `proxmox/${vmid}`;

function guestDrives(world: World, { node, config }: Vm): GuestDrive[] {
  return drivesOf(config).flatMap(([slot, drive]) => {
    const volume = world.volumes.find(node, drive.file);
    if (!volume || isFirmware(slot) || isCloudInit(drive)) return [];
    const { contentId, size: sizeBytes, medium } = volume;
    return [{ slot, cdrom: isCdrom(drive), contentId, sizeBytes, serial: drive.serial, medium }];
  });
}

/** The machine that the guest finds: what is in force, and nothing that is pending. */
export function hardwareOf(world: World, vm: Vm): Hardware {
  const { config, generated } = vm;
  const efiDisk = world.volumes.find(vm.node, parseDrive(config.efidisk0 ?? 'none').file);
  const addressOf = (nic: string): string | undefined => {
    const key = nic.replace('net', 'ipconfig');
    const { ip, ip6 } = optionsOf(key, generated?.[key]);
    return [ip, ip6].find((address) => address?.includes('/'));
  };
  return {
    id: guestId(vm),
    name: generated?.name ?? config.name ?? `vm${vm.vmid}`,
    uuid: optionsOf('smbios1', config.smbios1).uuid ?? '00000000-0000-0000-0000-000000000000',
    cpuType: optionsOf('cpu', config.cpu).cputype ?? 'kvm64',
    memoryMiB: memoryOf(config),
    agentPort: hasAgent(config),
    preEnrolledKeys: config.bios === 'ovmf' && efiDisk?.preEnrolledKeys === true,
    nics: nicsOf(config).map(([key, nic]) => ({
      mac: (nic.macaddr ?? '').toLowerCase(),
      ...cablingOf(world, vm, key, nic),
      address: addressOf(key),
      filter: filterOf(world, vm, key, nic),
    })),
    drives: guestDrives(world, vm),
    bootOrder: bootOrderOf(config),
    cloudInit: generated && {
      instanceId: instanceIdOf(generated),
      user: generated.ciuser,
      sshKeys: sshKeysOf(generated.sshkeys),
    },
  };
}

export function tellGuest(world: World, vm: Vm): void {
  if (vm.running) world.guests.update(hardwareOf(world, vm));
}
