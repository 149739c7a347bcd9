import type { MachineConfig, TalosApi, TalosClient } from '../../../lib/clients/talos/index.ts';
import { IchorError, NotYet, type ReadContext } from '../../../lib/sdk/index.ts';
import { clusterState } from '../../kubernetes/maintenance/cluster-state.ts';
import { wasBootstrapped } from '../cluster/etcd.ts';
import { type NodeParams, ownMember } from '../cluster/members.ts';
import { AFTER_ROTATION, asNotYet, connect, reach, talosVersion } from '../cluster/reach.ts';
import { isSigned, refuseUnsupportedPair, warnOfKnownFaults } from '../cluster/versions.ts';
import { manifestsLeaving } from '../manifests/objects.ts';
import { editsBetween, isAmong } from './compare.ts';
import { type Difference, differences, MANIFESTS, touchesLinks } from './effects.ts';
import { FIREWALL, refuseClosingToPeers } from './firewall.ts';
import {
  refuseMovingPlatformAddress,
  refuseOtherMachine,
  refuseOtherSigning,
  refuseUnlistedAddress,
  refuseWrongDisk,
  refuseWrongInstaller,
} from './hardware.ts';
import { inheritedFacts } from './inherit.ts';
import { refuseSharedName } from './names.ts';
import type { ConfigParams } from './params.ts';
import { placed, readPatches } from './patch-sources.ts';
import { awaitsMac } from './patches.ts';
import {
  type ClusterFacts,
  checkConfig,
  chosenEndpoint,
  firstConfig,
  recipeOf,
  refuseNewer,
  SOME_ENDPOINT,
} from './render.ts';
import { isShutUntilBootstrap } from './shut.ts';
import { configAfterTrial } from './trial.ts';
import { wantedConfig } from './wanted.ts';

export type ApplyParams = NodeParams & ConfigParams;

export interface Configured {
  state: 'configured';
  node: TalosApi;
  running: MachineConfig;
  wanted: MachineConfig;
  differences: Difference[];
  /** Set if the objects of a running Kubernetes change with it: the manifests and objects that go. */
  manifests?: { leaving: string[] };
}

export type NodeConfig =
  /** In a dry run of a new cluster. */
  | { state: 'not made' }
  | { state: 'maintenance'; node: TalosApi; wanted: MachineConfig }
  | { state: 'installing' }
  | Configured;

/** What a delivery tells the look that follows it, by the node's name. */
export function deliveries(ctx: ReadContext): Promise<Map<string, 'installing' | 'needs a reboot'>> {
  return clusterState(ctx, 'talos deliveries', () => new Map());
}

function refuseName(
  { ctx }: TalosClient,
  params: ApplyParams,
  wanted: MachineConfig,
  running?: MachineConfig,
): Promise<void> {
  return refuseSharedName(ctx, params, wanted, running).catch((error) =>
    placed(ctx, params, ['HostnameConfig', 'machine.network.hostname'], error),
  );
}

/** For a machine that is missing, stopped or about to be replaced: a bad patch must show before anything is made. */
async function checkWithoutNode(talos: TalosClient, params: ApplyParams): Promise<void> {
  const facts = { endpoint: SOME_ENDPOINT, kubernetesVersion: params.kubernetes_version, servesBalancers: true };
  await refuseName(talos, params, await firstConfig(talos, params, facts));
}

async function observeNotMade(talos: TalosClient, params: ApplyParams): Promise<NodeConfig> {
  refuseUnsupportedPair(await talosVersion(talos.ctx), params.kubernetes_version);
  await checkWithoutNode(talos, params);
  return { state: 'not made' };
}

async function refuseSecondLink(
  talos: TalosClient,
  params: ApplyParams,
  facts: ClusterFacts,
  node: TalosApi,
): Promise<void> {
  const { layout } = await recipeOf(talos, params, facts, await readPatches(talos.ctx, params));
  await refuseMovingPlatformAddress(node, params, layout);
}

async function observeMaintenance(talos: TalosClient, params: ApplyParams, node: TalosApi): Promise<NodeConfig> {
  const facts = { ...(await inheritedFacts(talos, params, undefined)), node };
  refuseUnsupportedPair(await talosVersion(talos.ctx), facts.kubernetesVersion);
  const wanted = await firstConfig(talos, params, facts);
  await Promise.all([
    refuseName(talos, params, wanted),
    refuseOtherMachine(node, params),
    refuseWrongDisk(node, params, wanted),
    refuseWrongInstaller(talos.ctx, node, params, wanted),
    refuseUnlistedAddress(node, params, wanted),
    refuseSecondLink(talos, params, facts, node),
  ]);
  return { state: 'maintenance', node, wanted };
}

async function refuseOtherIdentity(ctx: ReadContext, params: ApplyParams, found: readonly Difference[]): Promise<void> {
  const fields = found.filter(({ effect }) => effect === 'identity').map(({ field }) => field);
  if (fields.length === 0) return;
  const what = fields.includes('machine.type') ? 'its role' : fields.join(', ');
  const hint = fields.every((field) => /^(machine|cluster)\.ca\b/.test(field))
    ? `To rotate an authority, raise talos_ca_generation or kubernetes_ca_generation. ${AFTER_ROTATION}`
    : `Undo that in the inventory, or rebuild the node with --replace ${params.name}.`;
  const refusal = new IchorError(
    `the config of ${params.name} would change ${what}, which a running node does not survive`,
    { hint },
  );
  await placed(ctx, params, fields, refusal);
}

/** A config that is on trial is not saved, and would be gone after a reboot. */
const UNSAVED: Difference = { document: '', path: [], field: 'config', from: 'on trial', to: 'saved', effect: 'risky' };

/** The next boot, whenever it comes, would bring a config that is not wanted. */
const STAGED: Difference = {
  ...{ document: '', path: [], field: 'config for the next boot', from: 'another', to: 'the one that runs' },
  effect: 'harmless',
};

async function savingOf(node: TalosApi, running: MachineConfig, differs: boolean): Promise<Difference[]> {
  if (running.trialSeconds !== undefined) return [UNSAVED];
  const saved = differs ? running : await node.savedConfig();
  return saved === running || editsBetween(saved, running).length === 0 ? [] : [STAGED];
}

async function observeConfigured(talos: TalosClient, params: ApplyParams, node: TalosApi): Promise<NodeConfig> {
  const { ctx } = talos;
  const running = await configAfterTrial(talos, params, node);
  const facts = { ...(await inheritedFacts(talos, params, running)), node };
  const wanted = await wantedConfig(talos, params, facts, running);
  const movesEndpoint =
    chosenEndpoint(params) === undefined && wanted.endpoint === facts.endpoint && running.endpoint !== facts.endpoint;
  const found = differences(running, wanted, movesEndpoint);
  found.push(...(await savingOf(node, running, found.length > 0).catch(asNotYet)));
  const actual: Configured = { state: 'configured', node, running, wanted, differences: found };
  await refuseName(talos, params, wanted, running);
  if (found.length === 0) return actual;

  await refuseOtherMachine(node, params);
  await refuseNewer(talos, params, running, wanted);
  await refuseOtherIdentity(ctx, params, found);
  const [before = '', after = ''] = [running, wanted].map((config) => config.textAt('machine.install.image'));
  if (isSigned(before) !== isSigned(after)) await refuseOtherSigning(node, params.name, after);
  if (found.some(touchesLinks)) await refuseSecondLink(talos, params, facts, node);
  await checkConfig(talos, params, facts, wanted);
  const changesManifests = wanted.isControlPlane && found.some((one) => isAmong(one, MANIFESTS));
  if (changesManifests && (await wasBootstrapped(talos, params.control_planes))) {
    actual.manifests = { leaving: manifestsLeaving(running, wanted) };
  }
  if (found.some((one) => isAmong(one, FIREWALL))) {
    await refuseClosingToPeers(talos, params, node, actual).catch((error) => placed(ctx, params, FIREWALL, error));
  }
  if ((await deliveries(ctx)).get(params.name) !== 'needs a reboot') return actual;
  // Under its own name, so that it is not taken for the change that was just tried.
  const atBoot = (one: Difference): Difference => ({ ...one, field: `${one.field} at boot`, effect: 'reboot' });
  return { ...actual, differences: found.map(atBoot) };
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
  warnOfKnownFaults(ctx, await talosVersion(ctx));
  const isNewCluster = !talos.bundle && params.control_planes.every(({ mayExist }) => !mayExist);
  if (ctx.check && isNewCluster && member.address === undefined) return observeNotMade(talos, params);

  if (await isShutUntilBootstrap(talos, params)) return { state: 'installing' };

  try {
    const found = await reach(talos, member, params.timeout);
    if (awaitsMac(params)) throw new NotYet('mac is not known yet');
    return await (found.state === 'ours' ? observeConfigured : observeMaintenance)(talos, params, found.node);
  } catch (error) {
    if (error instanceof NotYet && ctx.check) await checkWithoutNode(talos, params);
    throw error;
  }
}
