import { type ProxmoxReader, requirePrivileges } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../../lib/sdk/index.ts';
import { type Config, DRIVE_SLOT, labelOf, type Owner, slotsOf, type Vm } from '../model.ts';
import { markedTags } from '../ownership.ts';
import type { VmParams } from '../params/vm.ts';
import { creationConfig } from '../plan/blueprint.ts';
import { compare } from '../plan/compare.ts';
import { valuesOf } from '../plan/edit.ts';
import { patched } from '../properties.ts';
import { requireFreeAddresses } from './address-holders.ts';
import { aclPath, checkValues, requirePool, requireSpace, type Site } from './preflight.ts';
import { checkRoomToCreate } from './room.ts';
import { routeOf, storagesOf } from './source.ts';
import { checkStart } from './startable.ts';
import { checkWritable } from './writable.ts';

/** All that is known of a VM that is yet to be made. */
export interface Blueprint {
  params: VmParams;
  owner: Owner;
  node: string;
  /** What it is cloned from. */
  source: Vm | undefined;
  /** The VM that is deleted to make way for it. */
  replaces?: Vm;
}

/** Gives the configuration that the clone will have. */
async function checkClone(pve: ProxmoxReader, { params, owner }: Blueprint, source: Vm, site: Site): Promise<Config> {
  await requirePrivileges(pve, aclPath(source.vmid), ['VM.Clone'], `clone ${labelOf(source)}`);
  const { storage, direct } = await routeOf(pve, params, source, site.node);
  for (const name of storage ? [storage] : storagesOf(source, false)) await requireSpace(pve, source.node, name);
  const filled = slotsOf(source.config, DRIVE_SLOT).find((slot) => params.disks[slot]?.import_from);
  if (filled !== undefined) {
    throw new IchorError(`${filled} comes with ${labelOf(source)}, so import_from cannot fill it`, {
      hint: 'Import into another slot, or leave clone out.',
    });
  }
  // What would be refused of the clone, such as a smaller disk, is refused before the copy is made.
  const { config } = source;
  const vm = { ...source, pending: {}, running: false, pool: site.pool };
  const steps = compare({ params, owner, vm, fresh: true }).map(({ step }) => step);
  for (const step of steps) if (step.kind === 'move') await requireSpace(pve, site.node, step.storage, step.format);
  // Proxmox asks as much for a device that is inherited as for one that is added.
  const devices = slotsOf(config, /^(net|hostpci|usb)\d/).map((slot) => [slot, config[slot] ?? null]);
  const resizes = steps.some(({ kind }) => kind === 'grow' || kind === 'move');
  const further = [...(direct ? [] : ['VM.Migrate']), ...(resizes ? ['VM.Config.Disk'] : [])];
  await checkValues(pve, site, { ...Object.fromEntries(devices), ...valuesOf(steps) }, further, 'set up');
  await checkWritable(pve, { ...site, config }, valuesOf(steps));
  return patched(config, valuesOf(steps));
}

/** The template is yet to be made, so only what the playbook names can be checked. Gives that much of the configuration. */
async function checkUnmadeClone(pve: ProxmoxReader, { params, owner, node }: Blueprint, site: Site): Promise<Config> {
  for (const disk of Object.values(params.disks))
    if (disk?.storage) await requireSpace(pve, node, disk.storage, disk.format);
  const named = { ...params, disks: {}, boot: undefined };
  await checkValues(pve, site, creationConfig({ ...named, cloud_init: null }, owner), [], 'make');
  // The cloud-init drive comes with the template, on whichever storage.
  const config = creationConfig(
    { ...named, cloud_init: params.cloud_init && { ...params.cloud_init, storage: 'any' } },
    owner,
  );
  const { balloon: _hangsOnTheTemplate, ...values } = config;
  await checkWritable(pve, { ...site, config: {} }, { ...values, tags: markedTags(params.tags ?? [], owner) });
  return config;
}

async function checkBuild(pve: ProxmoxReader, { params, owner }: Blueprint, site: Site): Promise<Config> {
  const config = creationConfig(params, owner);
  await checkValues(pve, site, config, [], 'make');
  await checkWritable(pve, { ...site, config: {} }, { ...config, tags: markedTags(params.tags ?? [], owner) });
  return config;
}

/** Throws for whatever can be known to stand in the way of making the VM. */
export async function checkCreation(pve: ProxmoxReader, blueprint: Blueprint): Promise<void> {
  const { params, owner, node, source, replaces } = blueprint;
  const site = { name: params.name, node, vmid: params.vmid ?? undefined, pool: params.pool ?? undefined };
  if (site.pool !== undefined) await requirePool(pve, site.pool);
  const needs = ['VM.Allocate', 'VM.Audit', 'VM.Config.Options', 'VM.Config.HWType'];
  if (params.state === 'running') needs.push('VM.PowerMgmt');
  await checkValues(pve, site, {}, needs, 'make');
  const config = source
    ? await checkClone(pve, blueprint, source, site)
    : await (params.clone ? checkUnmadeClone : checkBuild)(pve, blueprint, site);
  // A host that is left out of the run is not made, and so takes nothing from any other.
  if (pve.ctx.resultOnly) return;
  await checkRoomToCreate(pve, blueprint);
  if (params.state !== 'running') return;
  await checkStart(pve, { ...site, config }, Boolean(params.clone) && !source);
  await requireFreeAddresses(pve, { ...site, config }, owner, replaces && { ...replaces, running: false });
}
