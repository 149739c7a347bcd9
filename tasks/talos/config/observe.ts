import {
  type MachineConfig,
  type TalosApi,
  type TalosClient,
  validateConfig,
} from '../../../lib/clients/talos/index.ts';
import { IchorError, NotYet, type ReadContext } from '../../../lib/sdk/index.ts';
import { clusterState } from '../../kubernetes/maintenance/cluster-state.ts';
import { type NodeParams, ownMember } from '../cluster/members.ts';
import { connect, eventually, reach, talosVersion } from '../cluster/reach.ts';
import { refuseUnsupportedPair } from '../cluster/versions.ts';
import { type Difference, differences, ENDPOINT } from './compare.ts';
import { keepVersions } from './components.ts';
import { refuseOtherMachine, refuseWrongDisk, refuseWrongInstaller } from './hardware.ts';
import { inheritedFacts } from './inherit.ts';
import type { ConfigParams } from './params.ts';
import { awaitsMac } from './patches.ts';
import { chosenEndpoint, renderConfig } from './render.ts';

export type ApplyParams = NodeParams & ConfigParams;

export type NodeConfig =
  /** In a dry run of a new cluster. */
  | { state: 'not made' }
  | { state: 'maintenance'; node: TalosApi; wanted: MachineConfig }
  | { state: 'installing' }
  | { state: 'configured'; running: MachineConfig; wanted: MachineConfig; differences: Difference[] };

/** What a delivery tells the look that follows it, by the node's name. */
export function deliveries(ctx: ReadContext): Promise<Map<string, 'installing' | 'needs a reboot'>> {
  return clusterState(ctx, 'talos deliveries', () => new Map());
}

async function observeNotMade(talos: TalosClient, params: ApplyParams): Promise<NodeConfig> {
  const facts = { endpoint: 'https://localhost:6443', kubernetesVersion: params.kubernetes_version };
  refuseUnsupportedPair(await talosVersion(talos.ctx), facts.kubernetesVersion);
  await validateConfig(talos.talosctl, await renderConfig(talos, params, facts), Boolean(params.install_disk));
  return { state: 'not made' };
}

async function observeMaintenance(talos: TalosClient, params: ApplyParams, node: TalosApi): Promise<NodeConfig> {
  const facts = await inheritedFacts(talos, params, undefined);
  refuseUnsupportedPair(await talosVersion(talos.ctx), facts.kubernetesVersion);
  const wanted = await renderConfig(talos, params, facts);
  await Promise.all([
    validateConfig(talos.talosctl, wanted, Boolean(params.install_disk)),
    refuseOtherMachine(node, params),
    refuseWrongDisk(node, params, wanted),
    refuseWrongInstaller(talos.ctx, node, params, wanted),
  ]);
  return { state: 'maintenance', node, wanted };
}

async function observeConfigured(talos: TalosClient, params: ApplyParams, node: TalosApi): Promise<NodeConfig> {
  const { ctx } = talos;
  const running = await eventually(ctx, `the config of ${params.name}`, params.timeout, () => node.config());
  const rendered = await renderConfig(talos, params, await inheritedFacts(talos, params, running));
  const wanted = keepVersions(ctx, rendered, running);
  const found = differences(running, wanted);
  if (found.length === 0) return { state: 'configured', running, wanted, differences: [] };

  await refuseOtherMachine(node, params);
  const identity = found.filter(({ effect }) => effect === 'identity').map(({ field }) => field);
  if (identity.length > 0) {
    const what = identity.includes('machine.type') ? 'its role' : identity.join(', ');
    throw new IchorError(`the config of ${params.name} would change ${what}, which a running node does not survive`, {
      hint: `Undo that in the inventory, or rebuild the node with --replace ${params.name}.`,
    });
  }
  await validateConfig(talos.talosctl, wanted, Boolean(params.install_disk));
  const mustReboot = (await deliveries(ctx)).get(params.name) === 'needs a reboot';
  // The old endpoint is leaving or dead, and no guard would let a second control plane go down meanwhile.
  const isForced = ({ field }: Difference): boolean => field === ENDPOINT && chosenEndpoint(params) === undefined;
  const judged = found.map(
    (one): Difference => ({
      ...one,
      effect: mustReboot ? 'reboot' : isForced(one) ? 'live' : one.effect,
    }),
  );
  return { state: 'configured', running, wanted, differences: judged };
}

export async function observeConfig(params: ApplyParams, ctx: ReadContext): Promise<NodeConfig> {
  const pending = await deliveries(ctx);
  if (pending.get(params.name) === 'installing') {
    // This worker's API stays down until the cluster is up, so there is nothing to read back yet.
    pending.delete(params.name);
    return { state: 'installing' };
  }
  const talos = await connect(ctx);
  const member = ownMember(params);
  const isNewCluster = !talos.bundle && params.control_planes.every(({ mayExist }) => !mayExist);
  if (ctx.check && isNewCluster && member.address === undefined) return observeNotMade(talos, params);

  const found = await reach(talos, member, params.timeout);
  if (awaitsMac(params)) throw new NotYet('mac is not known yet');
  return (found.state === 'ours' ? observeConfigured : observeMaintenance)(talos, params, found.node);
}
