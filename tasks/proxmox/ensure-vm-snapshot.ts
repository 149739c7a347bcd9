import * as z from 'zod';
import type { ProxmoxReader, Rights } from '../../lib/clients/proxmox/index.ts';
import {
  apiPath,
  entitledWriter,
  looseFlag,
  offlineError,
  proxmoxReader,
  proxmoxWriter,
  requireEntitled,
} from '../../lib/clients/proxmox/index.ts';
import type { MarkedComment, WriteContext } from '../../lib/sdk/index.ts';
import { defineResource, flag, formatComment, IchorError, parseComment, presence } from '../../lib/sdk/index.ts';
import { configName, line } from './access/params.ts';
import { findNamed, requireNamed, vmNameParam } from './shared/named-vm.ts';
import type { Listed } from './vm/observe/list.ts';
import { listVms } from './vm/observe/list.ts';
import { aclPath } from './vm/observe/preflight.ts';
import { LONG_WORK_MS, listSnapshots, vmPath } from './vm/observe/read.ts';

const params = z.strictObject({
  name: configName
    .max(40)
    .refine((name) => !/^(current|pending)$/i.test(name), 'is kept for Proxmox itself')
    .describe('The name of the snapshot.'),
  vm: vmNameParam,
  memory: flag.default(false).describe("Saves a running VM's memory too. Only read when it is taken."),
  comment: line.optional().describe('A comment. The ownership mark is added to it.'),
  state: presence,
});

type Params = z.output<typeof params>;
type Snapshot = MarkedComment & { name: string; vm: Listed };

const toSnapshot = (vmid: number | undefined): Rights[] => [[aclPath(vmid), 'VM.Snapshot']];
const snapshotPath = ({ vm, name }: Snapshot): string => vmPath(vm, apiPath`/snapshot/${name}`);

async function snapshotsOf(pve: ProxmoxReader, vm: Listed): Promise<Snapshot[]> {
  return (await listSnapshots(pve, vm)).map(({ name, description }) => ({
    name,
    vm,
    ...parseComment(description.trimEnd()),
  }));
}

async function describe(snapshot: Snapshot, ctx: WriteContext): Promise<void> {
  const pve = await entitledWriter(ctx, toSnapshot(snapshot.vm.vmid));
  await pve.write('PUT', `${snapshotPath(snapshot)}/config`, { description: formatComment(snapshot) });
}

const feature = z.object({ hasFeature: looseFlag });

export default defineResource<Params, Snapshot, void>({
  name: 'ensure-vm-snapshot',
  summary: 'A snapshot of a VM under this name, taken once.',
  description:
    'It is never taken again and never rolled back. While a VM has a snapshot on local storage it cannot be migrated as it ' +
    'runs, and the disks in it cannot move. Taking it needs VM.Snapshot, or an admin login.',
  example: '- ensure-vm-snapshot: { name: before-upgrade, vm: db }',
  returns: { name: 'The name of the snapshot.' },
  params,
  defaultsFrom: { vm: 'inventory_hostname' },
  label: ({ name, vm }) => `snapshot ${name} of ${vm}`,
  paramsOf: ({ name, vm }) => ({ name, vm: vm.name }),
  partOf: ({ vm }) => `vm ${vm}`,

  async all(ctx) {
    const [pve, { mark }] = await Promise.all([proxmoxReader(ctx), ctx.cluster()]);
    const vms = (await listVms(pve)).filter(
      ({ tags, offline, template }) => !offline && !template && tags.includes(mark),
    );
    return (await Promise.all(vms.map((vm) => snapshotsOf(pve, vm)))).flat();
  },
  async find({ name, vm: owner }, ctx) {
    const pve = await proxmoxReader(ctx);
    const vm = await findNamed(pve, owner);
    if (vm?.offline)
      throw offlineError(
        pve,
        `${owner} is on node ${vm.node}, and that node is offline`,
        'Run this again once it is back.',
      );
    return vm && (await snapshotsOf(pve, vm)).find((one) => one.name === name);
  },
  async related({ vm: name }, found, ctx) {
    const pve = await proxmoxReader(ctx);
    const vm = found ? undefined : await findNamed(pve, name);
    if (!vm || (await pve.get(vmPath(vm, '/feature'), feature, { feature: 'snapshot' })).hasFeature) return;
    throw new IchorError(`${name} has a disk of which no snapshot can be taken`, {
      hint: 'Snapshots need qcow2, or a storage such as LVM-thin, ZFS or Ceph. Move the disk first.',
    });
  },
  permit: async ({ vm }, ctx) =>
    requireEntitled(ctx, toSnapshot((await findNamed(await proxmoxReader(ctx), vm))?.vmid), 'change a snapshot'),

  mark: { read: ({ mark }) => mark, write: (_params, { item, mark }, ctx) => describe({ ...item, mark }, ctx) },
  differences: ({ comment }, { text }) => [{ field: 'comment', from: text, to: comment }],
  planCreation: () => [{ action: 'create', risk: 'safe' }],

  async create({ name, vm: owner, memory, comment: text = '' }, { mark }, ctx) {
    const vm = await requireNamed(await proxmoxWriter(ctx), owner);
    const call = { snapname: name, vmstate: memory, description: formatComment({ text, mark }) };
    const options = { what: `taking the snapshot ${name} of ${owner}`, timeoutMs: LONG_WORK_MS };
    await (await entitledWriter(ctx, toSnapshot(vm.vmid))).runTask('POST', vmPath(vm, '/snapshot'), call, options);
  },
  update: ({ comment: text = '' }, { item }, ctx) => describe({ ...item, text }, ctx),
  async delete({ name, vm }, { item }, ctx) {
    const options = { what: `deleting the snapshot ${name} of ${vm}`, timeoutMs: LONG_WORK_MS };
    await (await entitledWriter(ctx, toSnapshot(item.vm.vmid))).runTask('DELETE', snapshotPath(item), {}, options);
  },
});
