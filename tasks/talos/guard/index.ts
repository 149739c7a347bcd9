import type { KubernetesNode } from '../../../lib/clients/kubernetes/index.ts';
import type { TalosApi } from '../../../lib/clients/talos/index.ts';
import { type Guard, IchorError, NotYet, type ReadContext } from '../../../lib/sdk/index.ts';
import { requireHealthy, saveSnapshot, viewEtcd } from '../cluster/etcd.ts';
import { forgetNode, nodeNamed } from '../cluster/kubernetes.ts';
import { apiUrl, ownMember, sameName } from '../cluster/members.ts';
import { answering, eventually, reach, unlessSilent } from '../cluster/reach.ts';
import type { GuardParams } from './params.ts';
import { awaitQuorum, type Quorum } from './quorum.ts';
import { assess, describe, type Situation } from './situation.ts';
import { awaitCommand } from './user-wait.ts';
import { evacuate, seeWorkloads, type Workloads, welcomeBack } from './workloads.ts';

interface Memory {
  snapshotTaken: boolean;
  /** The machines that are down under guard, and whether each was Ready before. */
  down: Map<string, { wasReady: boolean }>;
}

function memoryOf(ctx: ReadContext): Promise<Memory> {
  return ctx.shared('talos guard', () => ({ snapshotTaken: false, down: new Map() }));
}

/** A run that was killed may have left a node on its way back up. */
async function finishEarlierRestarts(situation: Situation, via: TalosApi, { nodes }: Workloads): Promise<boolean> {
  const earlier = nodes.filter(
    ({ name, cordonNote }) => cordonNote === 'restart' && !sameName(name, situation.hostname),
  );
  for (const { name, addresses } of earlier) {
    await welcomeBack(situation, name, async () => via.forwardTo(addresses[0] ?? name));
  }
  return earlier.length > 0;
}

async function isAlive({ found }: Situation, via: TalosApi, node: KubernetesNode | undefined): Promise<boolean> {
  if (!node?.ready) return false;
  if (found) return found.state === 'ours';
  return (
    (await via
      .forwardTo(node.addresses[0] ?? node.name)
      .status()
      .catch(unlessSilent)) !== undefined
  );
}

async function refuseToRemoveEndpoint({ hostname, outage, others }: Situation, { via, target }: Quorum): Promise<void> {
  if (outage.own || !target || (await via.config()).endpoint !== apiUrl(target.address)) return;
  // Its successor has its address.
  if (others.some(({ address }) => address === target.address)) return;
  throw new IchorError(`the other nodes still have ${hostname} as their Kubernetes endpoint`, {
    hint: 'Run the whole playbook, which moves the endpoint first.',
  });
}

async function leaveEtcd({ ctx, talos, params, hostname, others }: Situation, { via, target }: Quorum): Promise<void> {
  if (!target) return;
  ctx.progress(`taking ${hostname} out of etcd`);
  if (target.healthy) await talos.writer(ctx, via.forwardTo(target.address)).leaveEtcd();
  else await talos.writer(ctx, via).removeEtcdMember(target.id);
  await eventually(ctx, `${hostname} to be out of etcd`, params.timeout, async () => {
    const { members } = await viewEtcd(talos, others);
    if (members.some(({ id }) => id === target.id)) throw new NotYet('it is still a member');
  });
}

async function prepare(situation: Situation): Promise<void> {
  const { ctx, talos, params, outage, hostname } = situation;
  const removing = outage.kind === 'remove';
  const memory = await memoryOf(ctx);
  let quorum = await awaitQuorum(situation);
  if (removing) await refuseToRemoveEndpoint(situation, quorum);
  const workloads = await seeWorkloads(situation);
  const node = nodeNamed(workloads.nodes, hostname);
  const alive = await isAlive(situation, quorum.via, node);
  // What is already down takes nothing further away, and may be why the others cannot settle.
  if (alive && !(await finishEarlierRestarts(situation, quorum.via, workloads)) && memory.down.size === 0) {
    await awaitCommand(ctx, params.between_nodes, workloads.access.kubeconfig);
  }

  if (removing || (quorum.target && !memory.snapshotTaken)) {
    const path = await saveSnapshot(ctx, talos, quorum.via);
    if (removing) ctx.warn(`etcd was saved to ${path} before ${hostname} was removed.`);
    memory.snapshotTaken = true;
  }
  // The pods of the only node have nowhere to go.
  if (node && workloads.nodes.length > 1 && (alive || removing)) {
    await evacuate(situation, workloads, node.name, !alive);
    // The drain may have taken minutes.
    quorum = await awaitQuorum(situation);
  }
  if (removing) {
    await leaveEtcd(situation, quorum);
    await deleteItsNode(situation);
  }
  memory.down.set(outage.machine, { wasReady: alive });
}

async function deleteItsNode(situation: Situation): Promise<void> {
  const { ctx, params, hostname, others } = situation;
  await eventually(ctx, `the Node ${hostname} to be deleted`, params.timeout, async () =>
    forgetNode(ctx, (await seeWorkloads({ ...situation, controlPlanes: others })).access, hostname),
  );
}

async function awaitReturn(situation: Situation, wasReady: boolean): Promise<void> {
  const { ctx, talos, params, controlPlanes } = situation;
  const member = ownMember(params);
  const { node } = await reach(talos, member, params.timeout);
  const hostname = (await eventually(ctx, 'its config', params.timeout, () => node.config())).hostname ?? params.name;
  await eventually(ctx, 'etcd to be healthy', params.timeout, async () => {
    requireHealthy((await viewEtcd(talos, controlPlanes)).members);
  });
  // One that was not Ready before, as without a CNI, cannot be expected to be now.
  if (wasReady) await welcomeBack(situation, hostname, async () => (await answering(talos, member)).node);
}

/** Keeps etcd and the workloads safe around the restart or removal of a machine. Every step can be repeated. */
export const guard: Guard<GuardParams> = {
  async before(params, outage, ctx) {
    const situation = await assess(params, outage, ctx);
    if (situation) await prepare(situation);
  },

  async after(params, outage, ctx) {
    const guarded = (await memoryOf(ctx)).down.get(outage.machine);
    if (!guarded || outage.kind === 'stop') return;
    const situation = await describe(params, outage, ctx);
    // Its kubelet may have registered it again before the machine went.
    if (outage.kind === 'remove') await deleteItsNode(situation);
    else await awaitReturn(situation, guarded.wasReady);
  },
};
