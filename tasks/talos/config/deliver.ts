import { setTimeout as sleep } from 'node:timers/promises';
import { type TalosApi, type TalosClient, TalosError } from '../../../lib/clients/talos/index.ts';
import type { WriteContext } from '../../../lib/sdk/index.ts';
import { clusterState } from '../../kubernetes/maintenance/cluster-state.ts';
import { wasBootstrapped } from '../cluster/etcd.ts';
import { accessThrough, forgetNode } from '../cluster/kubernetes.ts';
import { apiUrl, type Member, ownMember, sameName } from '../cluster/members.ts';
import { connect, eventually, reachOurs, runNotes, throughReboot } from '../cluster/reach.ts';
import { readRecord } from '../cluster/record.ts';
import { type ApplyParams, deliveries, type NodeConfig } from './observe.ts';

/** A static address that only the config gives exists from the moment that it is applied. */
async function expectAtStaticAddress(ctx: WriteContext, params: ApplyParams): Promise<void> {
  const { address, internal } = ownMember(params);
  if (address && params.ip && !internal) (await runNotes(ctx)).moved.set(address, params.ip.replace(/\/.*/, ''));
}

/** Control planes are given their configs at about the same time as workers, if in this run at all. */
const PEER_DELIVERY_MS = 5000;

/** A worker's API needs a certificate from a configured control plane. A VIP leads to none before the bootstrap. */
async function canGetCertificate(ctx: WriteContext, endpointNode: Member | undefined): Promise<boolean> {
  if (await readRecord(ctx)) return true;
  if (endpointNode?.address === undefined) return false;
  const { configured } = await runNotes(ctx);
  const deadline = performance.now() + PEER_DELIVERY_MS;
  while (!configured.has(endpointNode.address) && performance.now() < deadline) {
    await sleep(100, undefined, { signal: ctx.signal });
  }
  return configured.has(endpointNode.address);
}

export async function deliverFirst(
  ctx: WriteContext,
  params: ApplyParams,
  { node, wanted: config }: Extract<NodeConfig, { state: 'maintenance' }>,
): Promise<void> {
  const [talos, member, { configured }] = [await connect(ctx), ownMember(params), await runNotes(ctx)];
  await talos.writer(ctx, node).applyConfig(config, 'auto');
  configured.add(member.address ?? '');
  await expectAtStaticAddress(ctx, params);

  const endpointNode = params.control_planes.find(({ address }) => address && apiUrl(address) === config.endpoint);
  if (params.role === 'worker' && !(await canGetCertificate(ctx, endpointNode))) {
    (await deliveries(ctx)).set(params.name, 'installing');
    return;
  }
  const installed = (machine: Member): Promise<unknown> =>
    clusterState(ctx, `talos install at ${machine.address}`, () => reachOurs(talos, machine, params.timeout));
  await installed(member);
  // If the endpoint comes back from its install with a new lease, the look that follows corrects this config.
  if (endpointNode && configured.has(endpointNode.address ?? '')) await installed(endpointNode);
}

/** The kubelet registers under the new name, and would leave the old Node behind. */
async function forgetFormerName(
  ctx: WriteContext,
  talos: TalosClient,
  params: ApplyParams,
  name: string,
): Promise<void> {
  if (!(await wasBootstrapped(talos, params.control_planes))) return;
  await eventually(ctx, `the Node ${name} to be deleted`, params.timeout, async () =>
    forgetNode(ctx, await accessThrough(talos, params.control_planes), name),
  );
}

export async function deliverUpdate(
  ctx: WriteContext,
  params: ApplyParams,
  { running, wanted, differences }: Extract<NodeConfig, { state: 'configured' }>,
): Promise<void> {
  const talos = await connect(ctx);
  const member = ownMember(params);
  const send = async (node: TalosApi, mode: 'auto' | 'no-reboot'): Promise<void> => {
    await talos.writer(ctx, node).applyConfig(wanted, mode);
    if (differences.some(({ field }) => field === 'machine.network.interfaces'))
      await expectAtStaticAddress(ctx, params);
  };

  if (running.hostname !== undefined && !sameName(running.hostname, wanted.hostname)) {
    await forgetFormerName(ctx, talos, params, running.hostname);
  }
  if (differences.some(({ effect }) => effect === 'reboot')) {
    await throughReboot(talos, member, params.timeout, (node) => send(node, 'auto'));
    (await deliveries(ctx)).delete(params.name);
  } else {
    try {
      await send((await reachOurs(talos, member, params.timeout)).node, 'no-reboot');
    } catch (error) {
      if (!(error instanceof TalosError && error.reason.includes('immediate mode'))) throw error;
      // This Talos reboots for more than we knew. The next look says so, and the engine asks for consent.
      (await deliveries(ctx)).set(params.name, 'needs a reboot');
    }
  }
}
