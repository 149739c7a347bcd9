import type { Core, Table } from '../core/index.ts';
import type { Medium } from '../types.ts';
import { idOf, readSchematic, type Schematic } from './schematic.ts';

export type TalosMedium = Extract<Medium, { os: 'talos' }>;

/** The last patch release of each minor. */
const RELEASES = { 'v1.9': 6, 'v1.10': 9, 'v1.11': 6, 'v1.12': 11, 'v1.13': 9, 'v1.14': 0 };
export const VERSIONS = Object.entries(RELEASES).flatMap(([minor, last]) =>
  Array.from({ length: last + 1 }, (_, patch) => `${minor}.${patch}`),
);

export const EXTENSIONS =
  `amd-ucode amdgpu binfmt-misc bnx2-bnx2x btrfs cloudflared crun drbd fuse3 gasket-driver gvisor
  i915 intel-ice-firmware intel-ucode iscsi-tools kata-containers lldpd mdadm mei nebula netbird nfs-utils nfsd
  nonfree-kmod-nvidia-lts nonfree-kmod-nvidia-production nut-client nvidia-container-toolkit-lts
  nvidia-container-toolkit-production nvidia-open-gpu-kernel-modules-lts nvidia-open-gpu-kernel-modules-production
  nvme-cli qemu-guest-agent realtek-firmware spin stargz-snapshotter tailscale thunderbolt uinput usb-modem-drivers
  util-linux-tools v4l-uvc-drivers vmtoolsd-guest-agent wasmedge xen-guest-agent zerotier zfs`
    .split(/\s+/)
    .map((name) => `siderolabs/${name}`);

/** The schematics that have been posted. The Factory serves images from it, and guests pull installers. */
export class Catalogue {
  private readonly schematics: Table<Schematic>;

  constructor(core: Core) {
    this.schematics = core.state.slice('factory', 1).table('schematics');
    this.add(readSchematic('{}'));
  }

  add(schematic: Schematic): string {
    const id = idOf(schematic);
    if (!this.schematics.has(id)) this.schematics.set(id, schematic);
    return id;
  }

  get(id: string): Schematic | undefined {
    return this.schematics.get(id);
  }

  /** The HTTP status and the reason, if this image cannot be built. */
  refusal({ schematic, version }: TalosMedium): [number, string] | undefined {
    const extensions = this.get(schematic)?.extensions;
    if (!extensions) return [404, `schematic ID "${schematic}" not found`];
    if (!VERSIONS.includes(version)) return [404, `version ${version} is not available`];
    const unknown = extensions.find((name) => !EXTENSIONS.includes(name));
    return unknown ? [400, `official extension "${unknown}" is not available for Talos version ${version}`] : undefined;
  }

  /** What an installer writes to the disk, or undefined if there is none by that name. Any registry is this one. */
  pull(reference: string, platform: string): TalosMedium | undefined {
    const disk = { os: 'talos', form: 'disk' } as const;
    const stock = /\/siderolabs\/installer:(.+)$/.exec(reference)?.[1];
    // From 1.14 on, only the Factory has installers.
    if (stock && VERSIONS.includes(stock) && Number(stock.split('.')[1]) < 14)
      return { ...disk, version: stock, schematic: '', platform, secureBoot: false };
    const [, built = 'metal', secure, schematic = '', version = ''] =
      /\/(?:(\w+)-)?installer(-secureboot)?\/([0-9a-f]{64}):(.+)$/.exec(reference) ?? [];
    const medium = { ...disk, version, schematic, platform: built, secureBoot: Boolean(secure) };
    return this.refusal(medium) ? undefined : medium;
  }
}
