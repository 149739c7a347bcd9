import { setTimeout as sleep } from 'node:timers/promises';
import { MachineConfig, type TalosClient, TalosError } from '../../../lib/clients/talos/index.ts';
import type { WriteContext } from '../../../lib/sdk/index.ts';
import { clusterState } from '../../kubernetes/maintenance/cluster-state.ts';
import { wasBootstrapped } from '../cluster/etcd.ts';
import { accessThrough, forgetNode } from '../cluster/kubernetes.ts';
import { apiUrl, type Member, ownMember } from '../cluster/members.ts';
import { connect, eventually, reachOurs, runNotes, throughReboot } from '../cluster/reach.ts';
import { readRecord } from '../cluster/record.ts';
import { noteOwed } from '../manifests/owed.ts';
import { isAmong, withEdits } from './compare.ts';
import { areHarmless, reboots, touchesKubernetes, touchesLinks } from './effects.ts';
import { awaitHealth, takeBaseline } from './health.ts';
import { renames } from './names.ts';
import { type ApplyParams, type Configured, deliveries, type NodeConfig } from './observe.ts';
import { expectAtStaticAddress, type Trial, tryConfig } from './trial.ts';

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

const AFTER_REBOOT = ['cluster', 'machine.kubelet', 'machine.pods'];

/**
 * What can be tried. Ahead of a reboot that is only what may cut the way to the node: settings of Kubernetes may need
 * the files and mounts that the reboot brings, and can be put back afterwards.
 */
function triable(ctx: WriteContext, { running, wanted, differences }: Configured): Omit<Trial, 'baseline'> | undefined {
  if (!reboots(differences)) return { config: wanted, edits: differences };
  const edits = differences.filter(
    (one) => one.effect !== 'reboot' && one.document !== '' && !isAmong(one, AFTER_REBOOT),
  );
  return areHarmless(edits) ? undefined : { config: new MachineConfig(ctx, withEdits(running, edits)), edits };
}

async function deliverRisky(
  ctx: WriteContext,
  talos: TalosClient,
  params: ApplyParams,
  actual: Configured,
): Promise<void> {
  const { running, wanted, differences } = actual;
  const member = ownMember(params);
  const { node } = await reachOurs(talos, member, params.timeout);
  const trial = triable(ctx, actual);
  const verifiesReboot = reboots(differences) && differences.some(touchesKubernetes);
  const baseline = (trial || verifiesReboot) && (await takeBaseline(talos, params, node, differences));
  if (renames(running, wanted)) await forgetFormerName(ctx, talos, params, running.hostname ?? '');
  const proven = trial && baseline ? await tryConfig(ctx, talos, params, node, { ...trial, baseline }) : node;
  if (actual.manifests) await noteOwed(ctx, 'update');
  if (!reboots(differences)) return talos.writer(ctx, proven).applyConfig(wanted, 'no-reboot');

  await throughReboot(talos, member, params.timeout, async (to) => {
    await talos.writer(ctx, to).rebootInto(wanted);
    if (differences.some(touchesLinks)) await expectAtStaticAddress(ctx, params);
  });
  (await deliveries(ctx)).delete(params.name);
  if (!baseline || !verifiesReboot) return;
  await awaitHealth(talos, params, { baseline, edits: differences, seconds: params.timeout });
}

export async function deliverUpdate(ctx: WriteContext, params: ApplyParams, actual: Configured): Promise<void> {
  const talos = await connect(ctx);
  try {
    if (!areHarmless(actual.differences)) return await deliverRisky(ctx, talos, params, actual);
    const { node } = await reachOurs(talos, ownMember(params), params.timeout);
    await talos.writer(ctx, node).applyConfig(actual.wanted, 'no-reboot');
  } catch (error) {
    if (!(error instanceof TalosError && error.reason.includes('immediate mode'))) throw error;
    // This Talos reboots for more than we knew. The next look says so, and the engine asks for consent.
    (await deliveries(ctx)).set(params.name, 'needs a reboot');
  }
}
