import {
  type Guest,
  listGuests,
  listNodes,
  missingPrivileges,
  offlineError,
  type ProxmoxReader,
  requirePrivileges,
} from '../../../../lib/clients/proxmox/index.ts';
import { IchorError, NotYet } from '../../../../lib/sdk/index.ts';
import { absentNodes } from '../../shared/absent-nodes.ts';
import { labelOf, type Owner, tagsOf, type Vm } from '../model.ts';
import { type Kind, otherMark, type Standing, standingOf } from '../ownership.ts';
import { runState } from '../run-state.ts';
import { isEmpty, removalByHand } from '../stub.ts';
import { findDeniedId, findHiddenId, isFree } from './ids.ts';
import type { Listed } from './list.ts';
import { listVms, onlineNodes } from './list.ts';
import { BUILD_LOCKS, isBuilding, isMigrating, LONG_WORK_MS, listLive, readConfig } from './read.ts';

export interface Sought {
  name: string;
  vmid?: number | null;
  pool?: string | null;
  kind: Kind;
  owner: Owner;
}

export interface Found {
  vm: Vm;
  standing: Standing;
}

/** What two reads disagree on, and a moment later will not. */
class Unsettled extends IchorError {}

function onOfflineNode(pve: ProxmoxReader, { vmid, node }: Guest, name: string): IchorError {
  const message = `VM ${vmid}, which may be ${name}, is on node ${node}, and that node is offline`;
  const hint = pve.ctx.removing
    ? `Run this again once the node is back. If it never will be, add "proxmox_lost: [${node}]" to the inventory.`
    : 'Bring the node back, list it in proxmox_maintenance or proxmox_lost, or leave this host out with --limit.';
  return offlineError(pve, message, hint);
}

export async function readVm(pve: ProxmoxReader, guest: Guest, name: string): Promise<Vm> {
  const { vmid, node, pool } = guest;
  if (!(await onlineNodes(pve)).has(node)) throw onOfflineNode(pve, guest, name);
  const [live, read] = await Promise.all([listLive(pve, node), readConfig(pve, guest)]);
  const { lock = '' } = read.config;
  if (lock === 'migrate' && (await isMigrating(pve, guest))) throw new NotYet(`VM ${vmid} is being migrated`);
  if (BUILD_LOCKS.includes(lock)) {
    if (await isBuilding(pve, node)) throw new NotYet(`VM ${vmid} is locked (${lock}) by a task that is still running`);
    // Unlocking an empty one would leave a VM with no name in its place.
    const step = isEmpty(read.config) ? removalByHand(guest) : `run "qm unlock ${vmid}" as root on ${node}`;
    throw new Unsettled(`VM ${vmid} is locked (${lock}), but no task of ${pve.identity} is working on it`, {
      hint: `If nobody else is making it either, it was left half made: ${step}.`,
    });
  }
  return { vmid, node, pool, running: live.get(vmid)?.status === 'running', ...read };
}

function hiddenError(pve: ProxmoxReader, vmid: number, name: string): IchorError {
  return new Unsettled(`the id ${vmid} is taken by a guest that ${pve.identity} may not see, and it may be ${name}`, {
    hint: `Grant VM.Audit on /vms/${vmid}, or give ${name} a vmid that is free.`,
  });
}

/** A VM joins its pool last, so a login that sees only the pool knows of one in the making by its task alone. */
function mayBeUnderWay(pve: ProxmoxReader, name: string): Promise<boolean> {
  const look = async (): Promise<boolean> => {
    for (const node of await listNodes(pve)) if (node.online && (await isBuilding(pve, node.name))) return true;
    return (await listVms(pve)).some((vm) => vm.name === name);
  };
  // Inside a wait, reads are fresh.
  return pve.ctx.waitFor(name, look, { timeoutMs: 0 });
}

/**
 * Throws unless a VM whose name is not in this list is really not there. It must be the list that was searched: in a
 * later one, a VM that was being made has its name and no lock.
 */
async function confirmAbsence(pve: ProxmoxReader, { name, pool, owner }: Sought, listed: Listed[]): Promise<void> {
  const { claims } = await runState(pve);
  const unaccounted = listed.filter((vm) => (claims.get(vm.vmid) ?? name) === name);
  const nameless = unaccounted.filter((vm) => vm.offline && vm.name === undefined && vm.tags.includes(owner.mark));
  const absent = await absentNodes(pve.ctx);
  const unknown = nameless.find(({ node }) => absent.get(node) !== 'lost');
  if (unknown) throw onOfflineNode(pve, unknown, name);
  // A VM has no name until it is made, so one that an interrupted run began may be this one.
  for (const vm of unaccounted.filter(({ lock = '', offline }) => BUILD_LOCKS.includes(lock) && !offline)) {
    if (await isBuilding(pve, vm.node)) throw new NotYet(`VM ${vm.vmid} is still being made, and may be ${name}`);
    if ((await readConfig(pve, vm)).config.name === name) throw new NotYet(`VM ${vm.vmid} has just been made`);
  }

  const seesAll = (await missingPrivileges(pve, '/vms', ['VM.Audit'])).length === 0;
  if (!seesAll) {
    await requirePrivileges(pve, pool ? `/pool/${pool}` : '/vms', ['VM.Audit'], `look for ${name}`);
    if (await mayBeUnderWay(pve, name)) throw new NotYet(`a VM is still being made, and may be ${name}`);
    return;
  }
  const hidden = (await findDeniedId(pve)) ?? (await findHiddenId(pve));
  if (hidden !== undefined) throw hiddenError(pve, hidden, name);
}

async function inspect(pve: ProxmoxReader, guest: Guest, { name, owner, kind }: Sought): Promise<Found> {
  const vm = await readVm(pve, guest, name);
  return { vm, standing: standingOf(vm, owner, kind) };
}

export const isOurs = ({ standing }: Found): boolean => standing === 'ours' || standing === 'unfinished';
const idsOf = (all: readonly Found[]): string => all.map(({ vm }) => vm.vmid).join(' and ');

async function namesakes(pve: ProxmoxReader, sought: Sought, listed: Listed[]): Promise<Found[]> {
  const named = listed.filter(({ name }) => name === sought.name);
  const all = await Promise.all(named.map((guest) => inspect(pve, guest, sought)));
  return all.sort((a, b) => a.vm.vmid - b.vm.vmid);
}

async function byId(pve: ProxmoxReader, sought: Sought, vmid: number): Promise<Found | undefined> {
  const { name } = sought;
  const guest = (await listGuests(pve)).find((one) => one.vmid === vmid);
  if (guest?.type === 'qemu') return inspect(pve, guest, sought);
  if (guest && !pve.ctx.removing) {
    throw new IchorError(`the id ${vmid} belongs to a container`, { hint: `Give ${name} another vmid.` });
  }
  if (!guest && !(await isFree(pve, vmid))) throw hiddenError(pve, vmid, name);
  const others = (await namesakes(pve, sought, await listVms(pve))).filter((one) =>
    pve.ctx.removing ? isOurs(one) : one.standing !== 'foreign',
  );
  if (others.length === 0) return undefined;
  throw new IchorError(`${name} should have the id ${vmid}, but exists as VM ${idsOf(others)}`, {
    hint: `An id cannot change. Set vmid to ${others[0]?.vm.vmid}, or use another name.`,
  });
}

async function byName(pve: ProxmoxReader, sought: Sought): Promise<Found | undefined> {
  const listed = await listVms(pve);
  const all = await namesakes(pve, sought, listed);
  if (all.length === 0) await confirmAbsence(pve, sought, listed);
  const rivals = all.filter((one) => (pve.ctx.removing ? isOurs(one) : one.standing !== 'foreign'));
  if (rivals.length <= 1) return rivals[0] ?? all[0];
  throw new IchorError(`VMs ${idsOf(rivals)} are all named ${sought.name}`, {
    hint: 'Set vmid to say which one is meant, or rename the others.',
  });
}

/** Why the VM cannot be the one that is sought. */
function objection({ vm, standing }: Found, { name, kind, owner }: Sought): IchorError | undefined {
  const elsewhere = `give ${name} another vmid`;
  if (vm.config.name !== name) {
    const actual = vm.config.name === undefined ? 'has no name' : `is named ${vm.config.name}`;
    const hint = `If it is the same machine, rename it in Proxmox; otherwise ${elsewhere}.`;
    return new IchorError(`VM ${vm.vmid} ${actual}, not ${name}`, { hint });
  }
  if (standing === 'foreign') {
    const mark = otherMark(tagsOf(vm.config), owner);
    return new IchorError(`${labelOf(vm)} belongs to another cluster${mark === undefined ? '' : ` (${mark})`}`, {
      hint: `Check cluster_name, or ${elsewhere}. To hand it over, remove that tag in Proxmox and adopt it.`,
    });
  }
  const isTemplate = vm.config.template === '1';
  if (kind === 'vm' ? !isTemplate : isTemplate || standing !== 'unmarked') return undefined;
  const hint = `Use another name and vmid${isTemplate ? ', with clone to make a VM from it' : ''}.`;
  return new IchorError(`${labelOf(vm)} is ${isTemplate ? 'a' : 'not a'} template`, { hint });
}

/** Tries again with fresh reads while a VM is being made or moved. A dry run waits for nothing. */
export async function settled<T>(pve: ProxmoxReader, name: string, look: () => Promise<T>): Promise<T> {
  const { ctx } = pve;
  try {
    return await look();
  } catch (error) {
    if (!(error instanceof Unsettled || (error instanceof NotYet && !ctx.check))) throw error;
    // Inside a wait, reads are fresh. An Unsettled that is still there ends it.
    const once = (): Promise<T> =>
      look().catch((again) => (again instanceof Unsettled ? look() : Promise.reject(again)));
    return ctx.waitFor(name, once, { timeoutMs: ctx.check ? 0 : LONG_WORK_MS });
  }
}

/**
 * The VM or template with this id, or else this name. For removal, only one that is ours is found; otherwise one that
 * cannot be the right one is an error.
 */
export async function findVm(pve: ProxmoxReader, sought: Sought): Promise<Found | undefined> {
  const { name, vmid, owner } = sought;
  const found = await settled(pve, name, () => (vmid ? byId(pve, sought, vmid) : byName(pve, sought)));
  if (!found) return undefined;
  const error = objection(found, sought);
  if (!error && isOurs(found)) (await runState(pve)).proven.set(found.vm.vmid, `${owner.name} ${sought.kind}`);
  if (!pve.ctx.removing && error) throw error;
  if (!pve.ctx.removing || (!error && isOurs(found))) return found;
  pve.ctx.warn(
    `${labelOf(found.vm)} is left alone: ${error?.message ?? `it does not bear the mark of ${owner.name}`}.`,
  );
  return undefined;
}

/** The name and id of everything of this kind that is ours. */
export async function listOurs(
  pve: ProxmoxReader,
  owner: Owner,
  kind: Kind,
): Promise<{ name: string; vmid: number }[]> {
  const { proven } = await runState(pve);
  const tagged = (await listVms(pve)).filter(({ tags }) => tags.some((tag) => tag.toLowerCase() === owner.mark));
  const absent = await absentNodes(pve.ctx);
  const verdicts = await Promise.all(
    tagged.map(async (guest) => {
      if (guest.template && kind === 'vm') return false;
      // What cannot be read must not pass for gone. Its removal will say why it cannot be done.
      if (guest.offline)
        return guest.template === (kind === 'template') && !(guest.name === undefined && absent.has(guest.node));
      const known = proven.get(guest.vmid);
      if (known !== undefined) return known === `${owner.name} ${kind}`;
      const vm = { ...guest, pool: guest.pool, running: false, ...(await readConfig(pve, guest)) };
      return isOurs({ vm, standing: standingOf(vm, owner, kind) });
    }),
  );
  const ours = tagged.filter((_, index) => verdicts[index]).sort((a, b) => a.vmid - b.vmid);
  return ours.map(({ name, vmid }) => ({ name: name?.includes(' ') || !name ? `vm-${vmid}` : name, vmid }));
}
