import { chooseNode, type ProxmoxReader, proxmoxReader } from '../../../../lib/clients/proxmox/index.ts';
import { containsUnknown } from '../../../../lib/common/values.ts';
import { IchorError, NotYet, type ReadContext } from '../../../../lib/sdk/index.ts';
import type { Owner, Vm } from '../model.ts';
import { parseDrive } from '../model.ts';
import type { VmParams } from '../params/vm.ts';
import { formatOf } from '../plan/disks.ts';
import type { Comparison, Edit } from '../plan/edit.ts';
import type { VmRecord } from '../record.ts';
import { findStub, mayClearStubs, removalByHand } from '../stub.ts';
import { findAddress } from './address.ts';
import { type Blueprint, checkCreation } from './creatable.ts';
import { checkedEdits } from './editable.ts';
import { type Found, findVm, isOurs } from './find.ts';
import { claimId } from './ids.ts';
import { isHeldByLeftover } from './list.ts';
import { findSource } from './source.ts';
import type { Stranded } from './stranded.ts';
import { findStranded } from './stranded.ts';
import { sizesOfUnused } from './unused.ts';
import type { Move } from './whereabouts.ts';
import { checkedMove, dueRecord, withIsosAtHand } from './whereabouts.ts';

export interface Observed {
  owner: Owner;
  /** The parameters, less what cannot be had where the VM is. */
  wanted: VmParams;
  found: Found | undefined;
  /** Where the VM belongs: where it is, once it has been made. Null if it is to be absent, and is. */
  node: string | null;
  /** What a missing VM is cloned from. */
  source?: Vm;
  address: string | null;
  /** What differs, for a VM that is found and is to stay. */
  edits?: Edit[];
  move?: Move;
  record?: { from: VmRecord; to: VmRecord };
  stranded?: Stranded;
  /** What a lost worker has left under its id, with why this run cannot clear it. */
  stub?: Pick<Vm, 'node' | 'vmid'> & { obstacle?: string };
  /** For a VM that is to go, the MiB of each unused disk, by volume. */
  unusedSizes?: ReadonlyMap<string, number>;
}

export const idOf = ({ name }: VmParams): string => `vm ${name}`;

export function comparisonOf(params: VmParams, owner: Owner, { vm, standing }: Found): Comparison {
  return { params, owner, vm, fresh: standing === 'unfinished' };
}

async function checkedBlueprint(pve: ProxmoxReader, params: VmParams, owner: Owner, replaces?: Vm): Promise<Blueprint> {
  const node = await chooseNode(pve, params.node ?? undefined);
  const blueprint = { params, owner, node, source: await findSource(pve, params, node), replaces };
  await checkCreation(pve, blueprint);
  return blueprint;
}

/** No call can free the id of a VM on a lost node, so its successor takes another. */
function withoutId(ctx: ReadContext, params: VmParams): VmParams {
  const { name, vmid } = params;
  if (vmid)
    ctx.warn(`The id ${vmid} stays with the lost VM, so ${name} has another. Correct its vmid, or take that out.`);
  return { ...params, vmid: undefined };
}

async function observeMissing(pve: ProxmoxReader, wanted: VmParams, owner: Owner, replaces?: Vm): Promise<Observed> {
  if (!pve.ctx.check && containsUnknown([wanted.disks, wanted.cloud_init, wanted.clone])) throw notKnownYet();
  const { node, source } = await checkedBlueprint(pve, wanted, owner, replaces);
  return { owner, wanted, found: undefined, node, source, address: null };
}

const notKnownYet = (): NotYet => new NotYet('its ISO, image, template or SSH key is not known yet');

function warnOfFormats(ctx: ReadContext, { name, disks }: VmParams, { config }: Vm, edits: readonly Edit[]): void {
  for (const [slot, disk] of Object.entries(disks)) {
    const format = formatOf(parseDrive(config[slot] ?? ''));
    if (
      !disk?.format ||
      !(slot in config) ||
      disk.format === format ||
      edits.some(({ step }) => step.kind === 'move' && step.key === slot)
    )
      continue;
    ctx.warn(
      `${slot} of ${name} is ${format}, not ${disk.format}. A disk is converted only when it moves to another storage.`,
    );
  }
}

async function observeFound(pve: ProxmoxReader, params: VmParams, owner: Owner, found: Found): Promise<Observed> {
  const { ctx } = pve;
  const { vm, standing } = found;
  if (!ctx.check && containsUnknown([params.disks, params.cloud_init])) throw notKnownYet();
  const move = standing === 'unfinished' ? undefined : await checkedMove(pve, params, vm);
  const wanted = move ? params : await withIsosAtHand(pve, params, vm);
  const edits = await checkedEdits(pve, comparisonOf(wanted, owner, found), move?.to).catch((error: unknown) => {
    // A change that would be refused must not hide the VM from the guard that runs before it is replaced.
    if (ctx.resultOnly && error instanceof IchorError) return [];
    throw error;
  });
  warnOfFormats(ctx, wanted, vm, edits);
  const node = standing === 'unfinished' && params.node ? await chooseNode(pve, params.node) : (move?.to ?? vm.node);
  // A real run leaves the agent to `ready`, which can wait for it.
  const address = ctx.check && standing !== 'unfinished' ? await findAddress(pve, params, vm, false) : null;
  return { owner, wanted, found, node, address, edits, move, record: await dueRecord(pve, params, vm) };
}

export async function observeVm(params: VmParams, ctx: ReadContext): Promise<Observed> {
  const owner = await ctx.cluster();
  const pve = await proxmoxReader(ctx);
  const isReplaced = !ctx.removing && ctx.leaving.has(idOf(params));
  const stranded = await findStranded(pve, params, owner);
  if (stranded?.absence === 'lost' && isReplaced) return observeMissing(pve, withoutId(ctx, params), owner);
  const awaitsSuccessor = Boolean(params.placement?.replaces);
  if (stranded && (stranded.absence === 'maintenance' || awaitsSuccessor || ctx.removing || ctx.resultOnly)) {
    return { owner, wanted: params, found: undefined, stranded, node: stranded.node, address: null };
  }

  const wanted = params.vmid && (await isHeldByLeftover(pve, params.vmid)) ? withoutId(ctx, params) : params;
  if (wanted.vmid && !ctx.removing) await claimId(pve, wanted.vmid, wanted.name);
  const stub = wanted.vmid ? await findStub(pve, wanted.vmid) : undefined;
  if (stub && !ctx.removing) {
    const obstacle = (await mayClearStubs(ctx))
      ? undefined
      : `only root can remove it: give root's password, or ${removalByHand(stub)}`;
    return { ...(await observeMissing(pve, wanted, owner)), stub: { ...stub, obstacle } };
  }
  if (stub) ctx.warn(`An empty, locked VM ${stub.vmid} stays. To remove it, ${removalByHand(stub)}.`);
  const found = stub ? undefined : await findVm(pve, { ...wanted, owner, kind: 'vm' });
  if (ctx.removing) {
    const unusedSizes = found && (await sizesOfUnused(pve, found.vm));
    return { owner, wanted, found, node: found?.vm.node ?? null, address: null, unusedSizes };
  }
  const replaces = found && isOurs(found) && isReplaced ? found.vm : undefined;
  return found && !replaces ? observeFound(pve, wanted, owner, found) : observeMissing(pve, wanted, owner, replaces);
}
