import type { Probe, TalosClient } from '../../../lib/clients/talos/index.ts';
import type { Outage, ReadContext } from '../../../lib/sdk/index.ts';
import { viewEtcdIfHealthy, wasBootstrapped } from '../cluster/etcd.ts';
import { type Member, ownMember, sameName } from '../cluster/members.ts';
import { connect, foreignNode, probe, unlessSilent } from '../cluster/reach.ts';
import type { GuardParams } from './params.ts';

/** A machine that is going down, and the cluster around it. */
export interface Situation<Context extends ReadContext = ReadContext> {
  ctx: Context;
  talos: TalosClient;
  params: GuardParams;
  outage: Outage;
  /** The name by which etcd and Kubernetes know it. */
  hostname: string;
  /** Undefined for a machine that has left the inventory. */
  found: Probe | undefined;
  /** The inventory's other control planes. */
  others: Member[];
  /** Those, and last the machine itself if it is a control plane. */
  controlPlanes: Member[];
}

async function hasEtcdToProtect({ talos, params, controlPlanes }: Situation): Promise<boolean> {
  if (params.etcd_is_lost) return ((await viewEtcdIfHealthy(talos, controlPlanes))?.members.length ?? 0) > 1;
  if (controlPlanes.every(({ parked }) => parked)) return (await viewEtcdIfHealthy(talos, controlPlanes)) !== undefined;
  return wasBootstrapped(talos, controlPlanes);
}

/** The situation as far as the playbook tells it, with no node asked. */
export async function describe<Context extends ReadContext>(
  params: GuardParams,
  outage: Outage,
  ctx: Context,
): Promise<Situation<Context>> {
  const own = ownMember(params);
  const isOwn = ({ name, address }: Member): boolean =>
    outage.own && (sameName(name, own.name) || (address !== undefined && address === own.address));
  const others = params.control_planes.filter((member) => !isOwn(member));
  const controlPlanes = [...others, ...params.control_planes.filter(isOwn)];
  const hostname = outage.own ? params.name : outage.machine;
  return { ctx, talos: await connect(ctx), params, outage, hostname, found: undefined, others, controlPlanes };
}

/** Gives undefined when there is no cluster yet that the outage could harm. */
export async function assess<Context extends ReadContext>(
  params: GuardParams,
  outage: Outage,
  ctx: Context,
): Promise<Situation<Context> | undefined> {
  const situation = await describe(params, outage, ctx);
  if (outage.own) {
    const found = await probe(situation.talos, ownMember(params));
    if (found.state === 'foreign') throw await foreignNode(situation.talos, ownMember(params));
    if (found.state === 'maintenance' && outage.kind !== 'remove') return undefined;
    const live = found.state === 'ours' ? await found.node.config().catch(unlessSilent) : undefined;
    Object.assign(situation, { found, hostname: live?.hostname ?? params.name });
  }
  return (await hasEtcdToProtect(situation)) ? situation : undefined;
}
