import type { EtcdMember, TalosClient } from '../../../lib/clients/talos/index.ts';
import { isOn, noQuorum, type Surveyed, surveyControlPlanes, viewEtcd } from './etcd.ts';
import { labelOf, type Member, sameName } from './members.ts';
import { firstAnswer, unlessSilent } from './reach.ts';

/** A new machine may have the address of the one that it replaces, so an address only counts with etcd data behind it. */
async function holds({ member, found, hasData }: Surveyed, listed: EtcdMember): Promise<boolean> {
  if (sameName(member.name, listed.hostname)) return true;
  if (isOn(member, listed) && (listed.learner || (member.mayExist && hasData !== false))) return true;
  const config = found.state === 'ours' ? await found.node.config().catch(unlessSilent) : undefined;
  return sameName(config?.hostname, listed.hostname);
}

export interface Strays {
  /** The host names of etcd's members that are down, and on none of the inventory's control planes. */
  down: string[];
  /** The control planes that have not joined. etcd takes none of them while a member is down. */
  waiting: string[];
}

export async function findStrays(talos: TalosClient, controlPlanes: readonly Member[]): Promise<Strays> {
  const all = await surveyControlPlanes(talos, controlPlanes);
  const holders = all.filter(({ hasData }) => hasData).map(({ member }) => member);
  const none = { down: [], waiting: [] };
  const listed = await firstAnswer(talos, holders, (node) => node.etcdMembers());
  if (!listed) throw noQuorum();

  const held = await Promise.all(all.map((machine) => Promise.all(listed.map((member) => holds(machine, member)))));
  const strays = listed.filter(({ hostname }, index) => hostname !== '' && !held.some((row) => row[index]));
  if (strays.length === 0) return none;
  const unmatched = all.filter((_, index) => !held[index]?.includes(true));
  // One that cannot say who it is may be that very member, under another name.
  if (unmatched.some(({ member, hasData }) => member.mayExist && hasData !== false)) return none;

  const { members } = await viewEtcd(talos, holders);
  const down = members.filter(({ id, healthy }) => !healthy && strays.some((stray) => stray.id === id));
  return { down: down.map(({ hostname }) => hostname), waiting: unmatched.map(({ member }) => labelOf(member)) };
}
