import { type ProxmoxReader, requirePrivileges } from '../../../../lib/clients/proxmox/index.ts';
import { containsUnknown } from '../../../../lib/common/values.ts';
import { compare } from '../plan/compare.ts';
import { type Comparison, type Edit, valuesOf } from '../plan/edit.ts';
import { patched } from '../properties.ts';
import { requireFreeAddresses } from './address-holders.ts';
import { checkValues, requirePool, requireSpace } from './preflight.ts';
import { checkRoomToEdit } from './room.ts';
import { checkHotplug, checkStart } from './startable.ts';
import { checkVolumeSteps, checkWritable } from './writable.ts';

/** What differs. Throws for whatever can be known to stand in its way, and reads nothing if nothing differs. `node` is where the VM will be by then. */
export async function checkedEdits(
  pve: ProxmoxReader,
  comparison: Comparison,
  node = comparison.vm.node,
): Promise<Edit[]> {
  const { params, owner } = comparison;
  const vm = { ...comparison.vm, node };
  const edits = compare(comparison);
  if (edits.length === 0) return edits;
  const steps = edits.map(({ step }) => step);
  const further = new Set<string>();
  const switchesPower = edits.some(({ live, step }) => step.kind === 'power' || (vm.running && !live));
  if (switchesPower) further.add('VM.PowerMgmt');
  for (const step of steps) {
    if (step.kind === 'grow' || step.kind === 'move') further.add('VM.Config.Disk');
    if (step.kind === 'replug') further.add('VM.Config.Network');
    if (step.kind === 'move') await requireSpace(pve, vm.node, step.storage, step.format);
    if (step.kind !== 'pool') continue;
    if (params.pool) await requirePool(pve, params.pool);
    for (const pool of [params.pool, vm.pool]) {
      if (pool) await requirePrivileges(pve, `/pool/${pool}`, ['Pool.Allocate'], `move ${params.name} between pools`);
    }
  }
  // What is not known yet has no value to check.
  const known = edits.filter(({ to }) => !containsUnknown(to)).map(({ step }) => step);
  const values = valuesOf(known);
  await checkValues(pve, { ...vm, name: params.name }, values, [...further], 'change');
  // Nothing will be made of the plan.
  if (pve.ctx.resultOnly) return edits;

  const dropped = steps.flatMap(({ kind, key }) => (kind === 'revert' || kind === 'replug' ? [key] : []));
  const owed = Object.entries(vm.pending).filter(([key]) => !dropped.includes(key));
  const stored = { name: params.name, node: vm.node, config: patched(vm.config, Object.fromEntries(owed)) };
  await checkWritable(pve, stored, values);
  await checkVolumeSteps(pve, comparison.vm, steps);
  if (params.state !== 'stopped' && (switchesPower || vm.running)) {
    const prospect = { ...stored, config: patched(switchesPower ? stored.config : vm.config, values) };
    await (switchesPower ? checkStart(pve, prospect) : checkHotplug(pve, prospect, values));
    await requireFreeAddresses(pve, prospect, owner, vm);
  }
  return checkRoomToEdit(pve, params, vm, edits);
}
