import { type ProxmoxReader, requirePrivileges } from '../../../../lib/clients/proxmox/index.ts';
import { labelOf, type Owner, slotsOf, type Vm } from '../model.ts';
import type { VmParams } from '../params/vm.ts';
import { creationConfig } from '../plan/blueprint.ts';
import { compare } from '../plan/compare.ts';
import { valuesOf } from '../plan/edit.ts';
import { patched } from '../properties.ts';
import { aclPath, checkValues, requirePool, requireSpace, type Site } from './preflight.ts';
import { routeOf, storagesOf } from './source.ts';
import { checkStart } from './startable.ts';

/** All that is known of a VM that is yet to be made. */
export interface Blueprint {
  params: VmParams;
  owner: Owner;
  node: string;
  /** What it is cloned from. */
  source: Vm | undefined;
}

async function checkClone(pve: ProxmoxReader, { params, owner }: Blueprint, source: Vm, site: Site): Promise<void> {
  await requirePrivileges(pve, aclPath(source.vmid), ['VM.Clone'], `clone ${labelOf(source)}`);
  const { storage, direct } = await routeOf(pve, params, source, site.node);
  for (const name of storage ? [storage] : storagesOf(source, false)) await requireSpace(pve, source.node, name);
  // What would be refused of the clone, such as a smaller disk, is refused before the copy is made.
  const { config } = source;
  const vm = { ...source, pending: {}, running: false, pool: site.pool };
  const steps = compare({ params, owner, vm, fresh: true }).map(({ step }) => step);
  for (const step of steps) if (step.kind === 'move') await requireSpace(pve, site.node, step.storage);
  // Proxmox asks as much for a device that is inherited as for one that is added.
  const devices = slotsOf(config, /^(net|hostpci|usb)\d/).map((slot) => [slot, config[slot] ?? null]);
  const resizes = steps.some(({ kind }) => kind === 'grow' || kind === 'move');
  const further = [...(direct ? [] : ['VM.Migrate']), ...(resizes ? ['VM.Config.Disk'] : [])];
  await checkValues(pve, site, { ...Object.fromEntries(devices), ...valuesOf(steps) }, further, 'set up');
  if (params.state !== 'running') return;
  await checkStart(pve, { ...site, config: patched(config, valuesOf(steps)), restart: false });
}

/** Throws for whatever can be known to stand in the way of making the VM. */
export async function checkCreation(pve: ProxmoxReader, blueprint: Blueprint): Promise<void> {
  const { params, owner, node, source } = blueprint;
  const site = { name: params.name, node, vmid: params.vmid ?? undefined, pool: params.pool ?? undefined };
  if (site.pool !== undefined) await requirePool(pve, site.pool);
  const needs = ['VM.Allocate', 'VM.Audit', 'VM.Config.Options', 'VM.Config.HWType'];
  if (params.state === 'running') needs.push('VM.PowerMgmt');
  const config = params.clone ? {} : creationConfig(params, owner);
  await checkValues(pve, site, config, needs, 'make');
  if (params.state === 'running') await checkStart(pve, { ...site, config, restart: false });
  if (source) await checkClone(pve, blueprint, source, site);
  else if (params.clone) {
    // The template is yet to be made, so only what the playbook names can be checked.
    for (const disk of Object.values(params.disks)) if (disk?.storage) await requireSpace(pve, node, disk.storage);
    await checkValues(
      pve,
      site,
      creationConfig({ ...params, disks: {}, cloud_init: null, boot: undefined }, owner),
      [],
      'make',
    );
  }
}
