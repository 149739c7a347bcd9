import type { EtcdMember } from '../../../lib/clients/talos/index.ts';
import { IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { type EtcdView, isOn, requireHealthy, viewEtcd } from '../cluster/etcd.ts';
import { labelOf, ownMember, sameName } from '../cluster/members.ts';
import { eventually, probe } from '../cluster/reach.ts';
import type { Situation } from './situation.ts';

export interface Quorum extends EtcdView {
  /** The member on the machine that is going down, if it has one. */
  target: EtcdView['members'][number] | undefined;
}

/** The other control planes that are in maintenance mode, and so will not join until later in the run. */
async function awaitingConfig({ talos, others }: Situation): Promise<string[]> {
  const found = await Promise.all(others.map((member) => probe(talos, member)));
  return others.filter((_, index) => found[index]?.state === 'maintenance').map(labelOf);
}

async function requireOthersHealthy(situation: Situation, others: Quorum['members']): Promise<void> {
  const down = others.filter(({ healthy }) => !healthy);
  if (down.length === 0) return;
  const rebuilt = (await awaitingConfig(situation)).find((name) =>
    down.some(({ hostname }) => sameName(hostname, name)),
  );
  if (rebuilt !== undefined) {
    throw new IchorError(`${situation.hostname} stays up, since ${rebuilt} is being rebuilt and is not back in etcd`, {
      hint: 'Run again once it has joined.',
    });
  }
  requireHealthy(others);
}

async function allowsRestart(situation: Situation, { members, target }: Quorum): Promise<void> {
  const others = members.filter((member) => member !== target);
  await requireOthersHealthy(situation, others);
  if (target?.healthy && others.length === 1) {
    throw new IchorError(`etcd has two members, so it would lose quorum while ${situation.hostname} is down`, {
      hint: 'Add a third control plane first, or go down to one.',
    });
  }
}

async function allowsRemoval(situation: Situation, { members, target }: Quorum): Promise<void> {
  const { hostname, outage, params } = situation;
  const others = members.filter((member) => member !== target);
  if (others.length === 0) {
    throw new IchorError(`${hostname} is the last member of etcd, and the cluster's data would go with it`, {
      hint: 'Add another control plane first, or take a snapshot and replace it through restore.yaml.',
    });
  }
  if (target?.healthy) {
    await requireOthersHealthy(situation, others);
    const missing = situation.others.find((machine) => !others.some((member) => isOn(machine, member)));
    if (outage.own && missing) {
      throw new IchorError(`${hostname} stays, since ${labelOf(missing)} is not in etcd yet`, {
        hint: 'Replace one control plane in a run.',
      });
    }
  }
  // A machine that has left the inventory may be a member under another name.
  const isStray = (member: EtcdMember): boolean => !params.control_planes.some((machine) => isOn(machine, member));
  const mayBeLost = !outage.own && !target && others.some((one) => one.healthy && isStray(one)) ? 1 : 0;
  const voters = others.filter(({ learner }) => !learner);
  if (voters.filter(({ healthy }) => healthy).length - mayBeLost <= voters.length / 2) {
    throw new NotYet(`etcd would have no quorum without ${hostname}`, { hint: 'Mend the other control planes first.' });
  }
}

/** Waits until etcd can spare the machine, and throws if waiting cannot help. */
export function awaitQuorum(situation: Situation): Promise<Quorum> {
  const { ctx, talos, params, outage, hostname, controlPlanes } = situation;
  const machine = { ...(outage.own && ownMember(params)), name: hostname };
  return eventually(ctx, `etcd to be able to spare ${hostname}`, params.timeout, async () => {
    const view = await viewEtcd(talos, controlPlanes);
    const quorum = { ...view, target: view.members.find((member) => isOn(machine, member)) };
    await (outage.kind === 'remove' ? allowsRemoval : allowsRestart)(situation, quorum);
    return quorum;
  });
}
