import { dialFor, type MachineConfig, type TalosApi } from '../../../lib/clients/talos/index.ts';
import { asList } from '../../../lib/common/values.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';
import { known } from '../cluster/members.ts';
import { describeInstaller, isSigned } from '../cluster/versions.ts';
import { sameAddress } from './links.ts';
import type { Layout } from './network.ts';
import type { ConfigParams } from './params.ts';
import { dataDisksOf } from './params.ts';

/** The config holds the cluster's keys, and whatever has the address would take it. */
export async function refuseOtherMachine(node: TalosApi, { name, mac }: ConfigParams): Promise<void> {
  const wanted = known(mac);
  if (wanted === undefined || (await node.macs()).includes(wanted)) return;
  throw new IchorError(`the Talos node at ${node.at.address} is not ${name}: it has no NIC with the MAC ${wanted}`, {
    hint: 'Another machine has this address. Nothing was sent to it.',
  });
}

const SMALLEST_DISK = 10 * 2 ** 30;

/** Talos accepts a disk that is missing or too small, and then fails with its API down. */
export async function refuseWrongDisk(node: TalosApi, params: ConfigParams, config: MachineConfig): Promise<void> {
  const path = config.textAt('machine.install.disk');
  if (!params.install_disk || path === undefined) return;
  const disks = (await node.disks()).filter((disk) => !disk.cdrom && !disk.readonly && !/loop\d+$/.test(disk.dev_path));
  const names = disks.map((disk) => [disk.dev_path, ...(disk.symlinks ?? [])]);
  const target = names.find((paths) => paths.includes(path));
  if (!target) {
    const best = names.map((paths) => paths.find((one) => one.includes('/by-id/')) ?? paths[0]);
    throw new IchorError(`${params.name} has no disk ${path}`, { hint: `It has ${best.join(', ') || 'none'}.` });
  }
  if ((disks[names.indexOf(target)]?.size ?? SMALLEST_DISK) < SMALLEST_DISK) {
    throw new IchorError(`${path} of ${params.name} is too small for Talos`, { hint: 'Give it at least 10 GiB.' });
  }
  if (dataDisksOf(params).some((disk) => target.includes(disk))) {
    throw new IchorError(`${path} is the data disk of ${params.name}, and Talos would be installed on it`, {
      hint: 'Name the OS disk by its path under /dev/disk/by-id. Letters such as sda can swap between boots.',
    });
  }
}

/** The extensions of the ISO are gone after the install unless the installer has them too. */
export async function refuseWrongInstaller(
  ctx: ReadContext,
  node: TalosApi,
  params: ConfigParams,
  config: MachineConfig,
): Promise<void> {
  if (!params.install_disk) return;
  const image = config.textAt('machine.install.image') ?? '';
  const [booted, installed] = [await node.schematic(), describeInstaller(image).schematic];
  if (booted === undefined || booted === installed) return;
  if (installed === undefined && (await node.extensions()).some(({ name }) => name !== 'schematic')) {
    throw new IchorError(`${image} would install ${params.name} without the extensions of the ISO that it booted`, {
      hint: `Use the Image Factory's installer for the schematic ${booted}, which ensure-iso gives as "installer".`,
    });
  }
  ctx.warn(`${params.name} booted the schematic ${booted}, and is installed with ${installed ?? 'none'}.`);
}

/** Only an ISO enrols Talos's keys in the firmware, and firmware that has them boots nothing else. */
export async function refuseOtherSigning(node: TalosApi, name: string, installer: string): Promise<void> {
  const enforced = await node.secureBoot();
  if (enforced === isSigned(installer)) return;
  const cause = enforced
    ? `${name} runs under Secure Boot, and would not boot what the unsigned ${installer} installs`
    : `${name} does not run under Secure Boot, and no installer can enrol the keys in its firmware`;
  throw new IchorError(cause, { hint: `Keep its secureboot as it is, or rebuild it with --replace ${name}.` });
}

/** A configured node's certificate has only its own addresses and names, and those that its config lists. */
export async function refuseUnlistedAddress(
  node: TalosApi,
  params: ConfigParams,
  config: MachineConfig,
): Promise<void> {
  const { address, internal } = node.at;
  const { host } = dialFor(address, undefined);
  const isAmong = (names: readonly unknown[]): boolean =>
    names.some((name) => sameAddress(String(name).toLowerCase(), host));
  if (isAmong([config.hostname, ...(await node.addresses())]) || (params.ip && !internal)) return;
  const lacks = [
    ...(isAmong(asList(config.at('machine.certSANs'))) ? [] : [`add ${host} to additional_sans`]),
    ...(internal || config.isControlPlane ? [] : ['give its own address as internal_address']),
  ];
  if (lacks.length === 0) return;
  throw new IchorError(
    `${params.name} does not know itself as ${host}, and could not be reached there once it is configured`,
    {
      hint: `To reach it through NAT or by a name, ${lacks.join(', and ')}.`,
    },
  );
}

/** No config takes back what the platform has put on a link. */
export async function refuseMovingPlatformAddress(
  node: TalosApi,
  { name, ip }: ConfigParams,
  { target }: Layout,
): Promise<void> {
  if (!ip || !target?.isStacked || (await node.platform()) !== 'nocloud') return;
  throw new IchorError(
    `${name} would have ${ip} on ${target.name ?? 'a VLAN'}, and from cloud-init on its NIC as well`,
    {
      hint: `Build it with "talos_image: { platform: metal }", which ignores cloud-init and first boots by DHCP. One that is built needs --replace ${name}.`,
    },
  );
}
