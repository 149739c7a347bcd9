import { status } from '@grpc/grpc-js';
import { type EtcdCluster, hexId, type Member } from '../etcd.ts';
import type { TalosNode } from '../node.ts';
import { readSnapshot, writeSnapshot } from '../snapshot.ts';
import { type Handler, RpcError, requireControlPlane } from './rpc.ts';

/** The local etcd. Before bootstrap it fails just as it does when it is broken, so a failure proves nothing. */
function local(node: TalosNode, what: string, needsLeader: boolean): { cluster: EtcdCluster; member: Member } {
  requireControlPlane(node, what);
  const { etcd } = node.talos;
  const membership = etcd.runsOn(node) && etcd.membershipOf(node);
  if (!membership) throw new RpcError(status.DEADLINE_EXCEEDED, 'context deadline exceeded');
  if (needsLeader && !etcd.isHealthy(node)) throw new RpcError(status.UNAVAILABLE, 'etcdserver: no leader');
  return membership;
}

function bootstrap(node: TalosNode, request: { recoverEtcd: boolean; recoverSkipHashCheck: boolean }): object {
  const refuse = (reason: string) => new RpcError(status.FAILED_PRECONDITION, reason);
  if (node.memory.ending) throw refuse('bootstrap is not available yet');
  if (!node.isControlPlane) throw refuse('bootstrap can only be performed on a control plane node');
  if (!node.talos.isClockSynced(node)) throw refuse('time is not in sync yet');
  if (node.read('talos.etcd')) throw new RpcError(status.ALREADY_EXISTS, 'etcd data directory is not empty');
  node.record('bootstrap', { recover: request.recoverEtcd });
  const snapshot = Buffer.from(node.memory.uploadedSnapshot ?? '', 'base64');
  const restore = request.recoverEtcd ? readSnapshot(snapshot, !request.recoverSkipHashCheck) : undefined;
  // The snapshot is opened after the reply has gone, so a bad one shows only as an etcd that never starts.
  if (request.recoverEtcd && !restore)
    node.talos.platform.machines.setProblem(node.machine, 'etcd cannot restore the snapshot');
  else node.remember({ bootstrap: { restore }, etcd: undefined });
  return {};
}

const urlOf = (address: string, port: number): string =>
  `https://${address.includes(':') ? `[${address}]` : address}:${port}`;

export const ETCD_HANDLERS: Record<string, Handler> = {
  Bootstrap: bootstrap,

  EtcdMemberList: (node) => ({
    members: local(node, 'member list', true).cluster.members.map(({ id, hostname, address, learner }) => ({
      id,
      hostname,
      peerUrls: [urlOf(address, 2380)],
      clientUrls: [urlOf(address, 2379)],
      isLearner: learner,
    })),
  }),

  EtcdStatus(node) {
    const { cluster, member } = local(node, 'etcd status', false);
    const { revision } = node.talos.platform.kubernetes.cluster(cluster.id).data;
    const memberStatus = {
      ...{ memberId: member.id, isLearner: member.learner, leader: cluster.leader ?? 0, raftTerm: cluster.term },
      ...{ raftIndex: revision, raftAppliedIndex: revision, dbSize: 20_480, dbSizeInUse: 20_480 },
      ...{ protocolVersion: '3.6.5', storageVersion: '3.6.0', errors: cluster.leader ? [] : ['etcdserver: no leader'] },
    };
    return { memberStatus };
  },

  EtcdRemoveMemberByID(node, { memberId }: { memberId: string }) {
    const { cluster } = local(node, 'etcd remove member', true);
    const member = cluster.members.find(({ id }) => id === memberId);
    if (!member) throw new RpcError(status.NOT_FOUND, `etcdserver: member not found: ${hexId(memberId)}`);
    const refusal = node.talos.etcd.removalRefusal(cluster, member);
    if (refusal) throw new Error(`failed to remove member: ${refusal}`);
    node.talos.etcd.remove(cluster, member, 'etcd-remove-member');
    return {};
  },

  EtcdLeaveCluster(node) {
    local(node, 'etcd leave', true);
    const refusal = node.talos.etcd.leave(node);
    if (refusal) throw new Error(`failed to leave cluster: ${refusal}`);
    return {};
  },

  EtcdForfeitLeadership(node) {
    const { etcd } = node.talos;
    const { cluster, member } = local(node, 'etcd forfeit leadership', true);
    if (cluster.members.length === 1) throw new Error('cannot forfeit leadership, only one member');
    const successor = cluster.members.find((other) => other !== member && etcd.nodeOf(other));
    if (cluster.leader !== member.id || !successor) return {};
    etcd.save(Object.assign(cluster, { leader: successor.id, term: cluster.term + 1 }));
    return { member: successor.hostname };
  },

  EtcdSnapshot(node) {
    const { cluster } = local(node, 'etcd snapshot', false);
    node.record('etcd-snapshot');
    return [{ bytes: writeSnapshot(node.talos.platform.kubernetes.cluster(cluster.id).data) }];
  },

  EtcdRecover(node, chunks: { bytes: Buffer }[]) {
    requireControlPlane(node, 'etcd recover');
    node.remember({ uploadedSnapshot: Buffer.concat(chunks.map(({ bytes }) => bytes)).toString('base64') });
    return {};
  },
};
