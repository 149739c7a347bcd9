import * as z from 'zod';
import type { ProxmoxReader, Rights } from '../../lib/clients/proxmox/index.ts';
import {
  apiPath,
  entitledWriter,
  proxmoxReader,
  requireEntitled,
  requireNodes,
  requirePrivileges,
} from '../../lib/clients/proxmox/index.ts';
import type { Difference } from '../../lib/sdk/index.ts';
import {
  compareSets,
  defineResource,
  flag,
  formatComment,
  IchorError,
  numeric,
  presence,
} from '../../lib/sdk/index.ts';
import { configName, line } from './access/params.ts';
import { guestsWith } from './shared/in-use.ts';
import type { PciMapping } from './shared/pci-mappings.ts';
import { listPciMappings } from './shared/pci-mappings.ts';
import { nodeName } from './vm/params/vm.ts';
import type { Properties } from './vm/properties.ts';
import { patched, printProperties, wireProperties } from './vm/properties.ts';

const pciId = z
  .string()
  .regex(/^[\da-f]{4}:[\da-f]{4}$/i, 'write it like 10de:2684')
  .toLowerCase();

const device = z
  .strictObject({
    node: nodeName.describe('The node that has it.'),
    path: z
      .string()
      .regex(/^[\da-f]{4,}:[\da-f]{2}:[\da-f]{2}(\.[\da-f])?$/i, 'write it like 0000:01:00.0')
      .toLowerCase()
      .describe('Its address. Without the last part, all its functions.'),
    id: pciId.describe('Its vendor and device, as `lspci -nn` shows them.'),
    subsystem_id: pciId.optional().describe('Those of its subsystem. Proxmox demands it of a device that has one.'),
    iommugroup: numeric(z.int().min(0)).optional().describe('Its IOMMU group, likewise.'),
  })
  .transform(({ subsystem_id, ...rest }) => patched({}, wireProperties({ ...rest, 'subsystem-id': subsystem_id })));

const params = z.strictObject({
  name: configName.describe('The name by which `hostpci` of `ensure-vm` asks for it.'),
  devices: z.array(device).min(1).optional().describe('All the devices that it stands for. A new one needs them.'),
  mdev: flag.optional().describe('They are used as mediated devices.'),
  comment: line.optional().describe('A comment. The ownership mark is added to it.'),
  state: presence,
});

type Params = z.output<typeof params>;

const toChange: Rights[] = [['/mapping/pci', 'Mapping.Modify']];
const mappingPath = (name: string): string => apiPath`/cluster/mapping/pci/${name}`;

function printed({ description: _ofItsOwn, ...rest }: Properties): string {
  return printProperties(Object.fromEntries(Object.entries(rest).sort()));
}

function usersOf(pve: ProxmoxReader, name: string): Promise<string[]> {
  return guestsWith(pve, (parts) => parts.some((part, index) => part === 'mapping' && parts[index + 1] === name));
}

const loses = ({ devices }: Params, found: PciMapping): boolean =>
  found.devices.some((one) => devices?.map(printed).includes(printed(one)) === false);

export default defineResource<Params, PciMapping, string[]>({
  name: 'ensure-pci-mapping',
  summary: 'A name for PCI devices of the nodes, by which a token may pass one through to a VM.',
  description:
    'It is not removed while a VM has it, and then loses a device only with `--allow restart`. Changing it takes ' +
    'Mapping.Modify, or an admin login.',
  example: `- ensure-pci-mapping:
    name: gpu
    devices:
      - { node: pve2, path: "0000:01:00", id: "10de:2684", subsystem_id: "10de:167c", iommugroup: 14 }`,
  returns: { name: 'The name of the mapping.' },
  params,
  label: ({ name }) => `PCI mapping ${name}`,
  plannedAs: ({ name, devices = [] }) => devices.map(({ node }) => `devices of ${name} on ${node}`),

  all: async (ctx) => listPciMappings(await proxmoxReader(ctx)),
  async find({ name }, ctx) {
    const pve = await proxmoxReader(ctx);
    await requirePrivileges(
      pve,
      `/mapping/pci/${name}`,
      [['Mapping.Audit', 'Mapping.Use', 'Mapping.Modify']],
      'see the mapping',
    );
    return (await listPciMappings(pve)).find((one) => one.name === name);
  },
  async related(wanted, found, ctx) {
    const pve = await proxmoxReader(ctx);
    if (!found && !wanted.devices)
      throw new IchorError(`the PCI mapping ${wanted.name} is new, and needs devices`, {
        hint: 'See "ichor doc ensure-pci-mapping".',
      });
    await requireNodes(pve, wanted.devices?.flatMap(({ node }) => node ?? []) ?? []);
    return found && loses(wanted, found) ? usersOf(pve, wanted.name) : [];
  },
  permit: (_params, ctx) => requireEntitled(ctx, toChange, 'change a PCI mapping'),

  mark: {
    read: ({ mark }) => mark,
    write: async ({ name }, { item, mark }, ctx) =>
      (await entitledWriter(ctx, toChange)).write('PUT', mappingPath(name), {
        description: formatComment({ ...item, mark }),
      }),
  },
  differences: ({ devices, mdev, comment }, found, users) => [
    ...compareSets('devices', found.devices.map(printed), devices?.map(printed)).map(
      (change): Difference =>
        users.length > 0 ? { ...change, risk: 'restart', note: `${users.join(', ')} may no longer start` } : change,
    ),
    { field: 'mdev', from: found.mdev, to: mdev },
    { field: 'comment', from: found.text, to: comment },
  ],
  hangsTogether: true,

  async create({ name, devices, mdev, comment: text = '' }, { mark }, ctx) {
    const call = { id: name, map: devices?.map(printed), mdev, description: formatComment({ text, mark }) };
    await (await entitledWriter(ctx, toChange)).write('POST', '/cluster/mapping/pci', call);
  },
  async update({ name, devices, mdev, comment }, { item, mark }, ctx) {
    const call = { map: devices?.map(printed), mdev, description: formatComment({ text: comment ?? item.text, mark }) };
    await (await entitledWriter(ctx, toChange)).write('PUT', mappingPath(name), call);
  },
  usedBy: async ({ name }, _found, ctx) => usersOf(await proxmoxReader(ctx), name),
  delete: async ({ name }, _work, ctx) => (await entitledWriter(ctx, toChange)).write('DELETE', mappingPath(name)),
});
