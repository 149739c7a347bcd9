import * as z from 'zod';
import { proxmoxReader, proxmoxWriter } from '../../lib/clients/proxmox/index.ts';
import { defineTask, NotYet } from '../../lib/sdk/index.ts';
import { ejection } from './shared/in-use.ts';
import { vmNameParam } from './shared/named-vm.ts';
import { changeMedia } from './vm/apply/migrate.ts';
import type { Vm } from './vm/model.ts';
import { DRIVE_SLOT, parseDrive, slotsOf } from './vm/model.ts';
import { findVm, isOurs } from './vm/observe/find.ts';
import { isIso } from './vm/observe/migratable.ts';

const params = z.strictObject({ name: vmNameParam });

interface Actual {
  vm: Vm;
  /** The ISO in each drive that has one. */
  isos: [slot: string, volume: string][];
}

export default defineTask<z.output<typeof params>, Actual>({
  name: 'eject-iso',
  summary: 'A VM with no ISO in its CD drives, so that it can be migrated.',
  description:
    'Put it after the tasks that install the guest, and give `ensure-vm` the drive under `ignore_changes`, such as ' +
    '`ide2.iso`, so that it does not put the ISO back.',
  example: '- eject-iso: { name: talos-01 }',
  returns: {},
  params,
  defaultsFrom: { name: 'inventory_hostname' },
  needsMachine: true,
  id: ({ name }) => `CD drives of ${name}`,

  async observe({ name }, ctx) {
    const pve = await proxmoxReader(ctx);
    const found = await findVm(pve, { name, kind: 'vm', owner: await ctx.cluster() });
    if (!found || !isOurs(found)) throw new NotYet(`the cluster has no VM ${name}`);
    const { vm } = found;
    const drives = slotsOf(vm.config, DRIVE_SLOT).map((slot) => [slot, parseDrive(vm.config[slot] ?? '')] as const);
    return { vm, isos: drives.filter(([, drive]) => isIso(drive)).map(([slot, { file = '' }]) => [slot, file]) };
  },
  plan: ({ name }, { isos }) =>
    isos.map(([slot, from]) => ({
      action: 'update',
      resource: `vm ${name}`,
      field: `${slot}.iso`,
      from,
      to: 'none',
      risk: 'safe',
    })),
  plannedAs: ({ name }, { isos }) => isos.map(([, volume]) => ejection(name, volume)),
  async apply(_params, { actual: { vm, isos } }, ctx) {
    await changeMedia(await proxmoxWriter(ctx), vm, Object.fromEntries(isos.map(([slot]) => [slot, 'none'])));
  },
});
