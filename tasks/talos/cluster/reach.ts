import * as z from 'zod';
import { locateAgain } from '../../../lib/clients/locator.ts';
import {
  BUNDLE_FILE,
  type MachineStatus,
  type NodeAddress,
  openTalos,
  type Probe,
  type TalosApi,
  type TalosClient,
  TalosError,
} from '../../../lib/clients/talos/index.ts';
import { IchorError, NotYet, type ReadContext } from '../../../lib/sdk/index.ts';
import { clusterState } from '../../kubernetes/maintenance/cluster-state.ts';
import { labelOf, type Member } from './members.ts';
import { refuseUnknownMinor, version } from './versions.ts';

export type Ours = Extract<Probe, { state: 'ours' }>;
export type Answering = Extract<Probe, { state: 'ours' | 'maintenance' }>;

/** What this run has learnt that the playbook's registered results cannot know. */
interface RunNotes {
  /** Each former address, and where its node is now. */
  moved: Map<string, string>;
  /** The addresses that were given their first config. */
  configured: Set<string>;
  /** The names of the nodes whose configs were made as user data. */
  userData: Set<string>;
  /** For each silent address, when its platform may next be asked about it, and the pause after that. */
  leaseChecks: Map<string, { due: number; pauseMs: number }>;
}

export function runNotes(ctx: ReadContext): Promise<RunNotes> {
  return clusterState(ctx, 'talos run notes', () => ({
    moved: new Map(),
    configured: new Set(),
    userData: new Set(),
    leaseChecks: new Map(),
  }));
}

const versionVariable = z.object({ talos_version: version });

export async function talosVersion(ctx: ReadContext): Promise<string> {
  const { talos_version: wanted } = await ctx.vars.read(versionVariable);
  refuseUnknownMinor(wanted, ctx.vars.positionOf('talos_version'));
  return wanted;
}

export async function connect(ctx: ReadContext): Promise<TalosClient> {
  return openTalos(ctx, await talosVersion(ctx));
}

export async function addressOf(ctx: ReadContext, { address, internal }: Member): Promise<NodeAddress | undefined> {
  return address === undefined ? undefined : { address: (await runNotes(ctx)).moved.get(address) ?? address, internal };
}

/** Makes the next read of the node open a new connection, since an open one would not show that it has been cut off. */
export async function hangUp(talos: TalosClient, member: Member): Promise<void> {
  const at = await addressOf(talos.ctx, member);
  if (at && talos.bundle) await talos.node(at).hangUp();
}

export async function probe(talos: TalosClient, member: Member): Promise<Probe> {
  const at = await addressOf(talos.ctx, member);
  return at ? talos.probe(at) : { state: 'unreachable', reason: 'its machine is missing or stopped' };
}

/** Asks the node's platform whether it has a new DHCP lease. */
async function hasMoved(ctx: ReadContext, member: Member): Promise<boolean> {
  if (member.address === undefined || ctx.check) return false;
  const now = await locateAgain(ctx, member.address);
  if (now === undefined || now === (await addressOf(ctx, member))?.address) return false;
  (await runNotes(ctx)).moved.set(member.address, now);
  ctx.warn(`${labelOf(member)} is at ${now}, not ${member.address}. If it is to stay on DHCP, reserve its lease.`);
  return true;
}

const MAX_LEASE_PAUSE_MS = 30_000;

/** The platform may take seconds to say that a node's agent is silent too, so no wait stands still for its answer. */
async function watchLease(ctx: ReadContext, member: Member): Promise<void> {
  const { leaseChecks } = await runNotes(ctx);
  const key = member.address ?? '';
  const { due, pauseMs } = leaseChecks.get(key) ?? { due: 0, pauseMs: 250 };
  if (performance.now() < due) return;
  leaseChecks.set(key, { due: Number.POSITIVE_INFINITY, pauseMs });
  const began = performance.now();
  const rest = (): void => {
    // A slow answer kept the platform busy, so it is left alone for longer.
    const pause = Math.min(Math.max(pauseMs, 4 * (performance.now() - began)), MAX_LEASE_PAUSE_MS);
    leaseChecks.set(key, { due: performance.now() + pause, pauseMs: 2 * pauseMs });
  };
  hasMoved(ctx, member).then(rest, rest);
}

export const AFTER_ROTATION =
  'If its authority was rotated without ichor, recover the bundle: save a control plane\'s config with "talosctl get ' +
  'mc v1alpha1 -o jsonpath={.spec}", run "talosctl gen secrets --from-controlplane-config" on it, and put the old ' +
  "bundle's comment lines on top of the result.";

export async function foreignNode(talos: TalosClient, member: Member): Promise<IchorError> {
  const bundle = (await talos.ctx.secrets()).location(BUNDLE_FILE);
  const who = member.name ? `${member.name} at ${member.address}` : `the node at ${member.address}`;
  return talos.bundle
    ? new IchorError(`${who} is configured with other secrets than those in ${bundle}`, {
        hint: `Check the address and --secrets-dir, or put the cluster's own bundle there. ${AFTER_ROTATION} Nothing was reset.`,
      })
    : new IchorError(`${who} is already configured, but the cluster's secrets are missing`, {
        hint: `Restore ${bundle} from your backup, or recover it with "ichor import". New secrets would not open it.`,
      });
}

/** Turns a node's silence or refusal into "try again". */
export function asNotYet(error: unknown): never {
  throw error instanceof TalosError ? new NotYet(error.reason) : error;
}

/** A reason to wait that holds until the node's status changes, which a wait then watches for. */
export function whileAs({ node, status }: Pick<Ours, 'node' | 'status'>, reason: string, hint?: string): NotYet {
  const changed = (timeoutMs: number): Promise<void> => node.statusChange(status, timeoutMs);
  return Object.assign(new NotYet(reason, { hint }), { changed });
}

/** For what cannot be watched, such as a port that is closed. */
const POLL_MS = 200;

/** Tries once with the reads that hosts share, and then waits, unless this is a dry run. */
export async function eventually<T>(
  ctx: ReadContext,
  what: string,
  timeoutSeconds: number,
  attempt: () => Promise<T>,
  hint?: string,
): Promise<T> {
  const once = (): Promise<T> => attempt().catch(asNotYet);
  try {
    return await once();
  } catch (error) {
    if (!(error instanceof NotYet) || ctx.check) throw error;
    return ctx.waitFor(what, once, { timeoutMs: timeoutSeconds * 1000, maxIntervalMs: POLL_MS, hint });
  }
}

/** Neither on its way down nor installing. One that waits for an extension stays `booting`, with all else running. */
export function isUp({ stage }: MachineStatus): boolean {
  return stage === 'booting' || stage === 'running';
}

/** One look at a node that should be up. Throws NotYet while it is off, installing or on its way down. */
export async function answering(talos: TalosClient, member: Member): Promise<Answering> {
  const found = await probe(talos, member);
  if (found.state === 'foreign') {
    if (await hasMoved(talos.ctx, member)) throw new NotYet('its address has changed');
    throw await foreignNode(talos, member);
  }
  if (found.state === 'unreachable') {
    await watchLease(talos.ctx, member);
    throw new NotYet(`${labelOf(member)} does not answer: ${found.reason}`);
  }
  if (found.state === 'ours' && !isUp(found.status)) {
    throw whileAs(found, `${labelOf(member)} is ${found.status.stage}`);
  }
  if (found.state === 'maintenance' && (await runNotes(talos.ctx)).configured.has(member.address ?? '')) {
    throw new NotYet(`${labelOf(member)} is still in maintenance mode`);
  }
  return found;
}

export function requireAddress(member: Member): void {
  if (member.address === undefined) throw new NotYet(`${labelOf(member)} has no known address`);
}

export function reach(talos: TalosClient, member: Member, timeoutSeconds: number): Promise<Answering> {
  requireAddress(member);
  const hint =
    "Look at the machine's console. An install that fails, for a wrong disk or an image that cannot be pulled, " +
    `shows only there. To rebuild the machine, use --replace ${member.name ?? 'HOST'}.`;
  return eventually(talos.ctx, `Talos on ${labelOf(member)}`, timeoutSeconds, () => answering(talos, member), hint);
}

/** Like `reach`, for a node that must have its config. */
export async function reachOurs(talos: TalosClient, member: Member, timeoutSeconds: number): Promise<Ours> {
  const found = await reach(talos, member, timeoutSeconds);
  if (found.state === 'ours') return found;
  throw new NotYet(`${labelOf(member)} has no config yet`, { hint: 'Run apply-talos-config for it first.' });
}

/** Runs `restart`, and waits until the node is back from the reboot that it causes. */
export async function throughReboot(
  talos: TalosClient,
  member: Member,
  timeoutSeconds: number,
  restart: (node: TalosApi) => Promise<void>,
): Promise<void> {
  const { node } = await reachOurs(talos, member, timeoutSeconds);
  const before = await node.bootId();
  await restart(node);
  const hint = "Look at the machine's console.";
  const rebooted = async (): Promise<void> => {
    const found = await answering(talos, member);
    if (found.state !== 'ours') throw new NotYet('it is in maintenance mode');
    if ((await found.node.bootId()) === before) throw whileAs(found, 'it has not gone down yet');
  };
  await eventually(talos.ctx, `${labelOf(member)} to reboot`, timeoutSeconds, rebooted, hint);
}

/** What `read` gives for the first of the nodes that answers. */
export async function firstAnswer<T>(
  talos: TalosClient,
  members: readonly Member[],
  read: (node: TalosApi) => Promise<T>,
): Promise<T | undefined> {
  for (const member of talos.bundle ? members : []) {
    const at = await addressOf(talos.ctx, member);
    const answer = at && (await read(talos.node(at)).catch(unlessSilent));
    if (answer !== undefined) return answer;
  }
  return undefined;
}

/** For a read that may go unanswered. */
export function unlessSilent(error: unknown): undefined {
  if (error instanceof TalosError) return undefined;
  throw error;
}
