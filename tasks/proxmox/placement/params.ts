import * as z from 'zod';
import { flag, oneOrMany, sizeInMiB } from '../../../lib/sdk/index.ts';
import { addressRange } from '../../shared/address-range.ts';
import type { Needs } from '../shared/node-room.ts';
import { nodeName, vmId } from '../vm/params/vm.ts';

const nodeNames = oneOrMany(nodeName).default([]);

/** The part of the parameters of `ensure-vm` that bears on where a VM fits. The rest is for that task to check. */
const size = z.object({
  vmid: vmId.nullish().catch(undefined),
  node: nodeName.nullish().catch(undefined),
  migrate: flag.optional().catch(undefined),
  state: z.string().optional().catch(undefined),
  memory: sizeInMiB('M').nullish().catch(undefined),
  disks: z
    .record(
      z.string(),
      z
        .object({ storage: z.string().optional(), size: sizeInMiB('G').optional() })
        .nullable()
        .catch(null),
    )
    .catch({}),
  networks: z.record(z.string(), z.object({ bridge: z.string().optional() }).nullable().catch(null)).catch({}),
  hostpci: z.record(z.string(), z.object({ mapping: z.string() }).nullable().catch(null)).catch({}),
});

export const placeParams = z.strictObject({
  name: z.string().describe("The VM's name. Default: the host's."),
  vm: z
    .record(z.string(), z.unknown())
    .nullable()
    .default({})
    .transform((given) => given && size.parse(given))
    .describe(
      'Parameters of `ensure-vm`, of which the id, state, memory, disks, NICs and devices count. Null: the host is no VM.',
    ),
  node: nodeName.nullish().describe('The node that it is pinned to.'),
  nodes: nodeNames.describe('The nodes over which VMs that are not pinned are spread.'),
  migrate: flag.default(false).describe('Moves a VM that is not on the node that it is pinned to.'),
  group: z.string().default('').describe('VMs of one group are spread evenly.'),
  votes: flag.default(false).describe('It is a member of etcd, and so is kept apart from the others first of all.'),
  ip: z.string().nullish().describe('Its own static address, if it has one.'),
  ip_range: addressRange.nullish().describe('Where a VM without an `ip` gets one, such as `192.0.2.31-192.0.2.59/24`.'),
  reserved: z.array(z.string().nullable()).default([]).describe('Addresses that are never given, such as a gateway.'),
  region: flag.default(false).describe("Also reads the name of the Proxmox cluster, for the result's `region`."),
});

export type PlaceParams = z.output<typeof placeParams>;

export const pinOf = ({ vm, node }: PlaceParams): string | undefined => vm?.node ?? node ?? undefined;

export function needsOfNew({ vm }: PlaceParams): Needs {
  return {
    memory: vm?.memory ?? 0,
    disks: Object.values(vm?.disks ?? {}).flatMap((disk) =>
      disk?.storage ? { storage: disk.storage, mib: disk.size ?? 0 } : [],
    ),
    bridges: Object.values(vm?.networks ?? {}).flatMap((nic) => nic?.bridge ?? []),
    mappings: Object.values(vm?.hostpci ?? {}).flatMap((device) => device?.mapping ?? []),
  };
}
