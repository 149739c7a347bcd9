import {
  chooseNode,
  type ProxmoxReader,
  proxmoxReader,
  requirePrivileges,
} from '../../../../lib/clients/proxmox/index.ts';
import { containsUnknown } from '../../../../lib/common/values.ts';
import { IchorError, NotYet, type ReadContext } from '../../../../lib/sdk/index.ts';
import type { Owner, Vm } from '../model.ts';
import type { VmParams } from '../params/vm.ts';
import { compare } from '../plan/compare.ts';
import { type Comparison, type Edit, valuesOf } from '../plan/edit.ts';
import { patched } from '../properties.ts';
import { findAddress } from './address.ts';
import { checkCreation } from './creatable.ts';
import { type Found, findVm } from './find.ts';
import { claimId } from './ids.ts';
import { checkValues, requirePool, requireSpace } from './preflight.ts';
import { findSource } from './source.ts';
import { checkStart } from './startable.ts';

export interface Observed {
  owner: Owner;
  found: Found | undefined;
  /** Where the VM belongs: where it is, once it has been made. Null if it is to be absent, and is. */
  node: string | null;
  /** What a missing VM is cloned from. */
  source?: Vm;
  address: string | null;
  /** What differs, for a VM that is found and is to stay. */
  edits?: Edit[];
}

export function comparisonOf(params: VmParams, owner: Owner, { vm, standing }: Found): Comparison {
  return { params, owner, vm, fresh: standing === 'unfinished' };
}

/** What differs. Throws for whatever can be known to stand in its way, and reads nothing if nothing differs. */
export async function checkedEdits(pve: ProxmoxReader, comparison: Comparison): Promise<Edit[]> {
  const { params, vm } = comparison;
  const edits = compare(comparison);
  if (edits.length === 0) return edits;
  const steps = edits.map(({ step }) => step);
  const further = new Set<string>();
  const switchesPower = edits.some(({ live, step }) => step.kind === 'power' || (vm.running && !live));
  if (switchesPower) further.add('VM.PowerMgmt');
  for (const step of steps) {
    if (step.kind === 'grow' || step.kind === 'move') further.add('VM.Config.Disk');
    if (step.kind === 'move') await requireSpace(pve, vm.node, step.storage);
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
  if (switchesPower && params.state !== 'stopped') {
    const reverted = steps.flatMap(({ kind, key }) => (kind === 'revert' ? [key] : []));
    const owed = Object.entries(vm.pending).filter(([key]) => !reverted.includes(key));
    const config = patched(vm.config, { ...Object.fromEntries(owed), ...values });
    await checkStart(pve, { name: params.name, node: vm.node, config, restart: vm.running });
  }
  return edits;
}

export async function observeVm(params: VmParams, ctx: ReadContext): Promise<Observed> {
  const owner = await ctx.cluster();
  const pve = await proxmoxReader(ctx);
  if (params.vmid && !ctx.removing) await claimId(pve, params.vmid, params.name);
  const found = await findVm(pve, { ...params, owner, kind: 'vm' });
  if (ctx.removing) return { owner, found, node: found?.vm.node ?? null, address: null };
  if (!ctx.check && containsUnknown([params.disks, params.cloud_init, found ? null : params.clone])) {
    throw new NotYet('its ISO, image, template or SSH key is not known yet');
  }

  if (!found) {
    const node = await chooseNode(pve, params.node ?? undefined);
    const source = await findSource(pve, params, node);
    await checkCreation(pve, { params, owner, node, source });
    return { owner, found, node, source, address: null };
  }
  const { vm, standing } = found;
  const edits = await checkedEdits(pve, comparisonOf(params, owner, found)).catch((error: unknown) => {
    // A change that would be refused must not hide the VM from the guard that runs before it is replaced.
    if (ctx.resultOnly && error instanceof IchorError) return [];
    throw error;
  });
  const node = standing === 'unfinished' && params.node ? await chooseNode(pve, params.node) : vm.node;
  // A real run leaves the agent to `ready`, which can wait for it.
  const address = ctx.check && standing !== 'unfinished' ? await findAddress(pve, params, vm, false) : null;
  return { owner, found, node, address, edits };
}
