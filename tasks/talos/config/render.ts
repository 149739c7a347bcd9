import {
  type Bundle,
  type ConfigRequest,
  generateBundle,
  generateConfig,
  InvalidConfig,
  type MachineConfig,
  parsedConfig,
  type TalosApi,
  type TalosClient,
  validateConfig,
} from '../../../lib/clients/talos/index.ts';
import { IchorError, isUnknown, NotYet } from '../../../lib/sdk/index.ts';
import { apiUrl } from '../cluster/members.ts';
import { talosVersion } from '../cluster/reach.ts';
import { contractOf } from '../cluster/versions.ts';
import { inPhase } from '../rotation/phases.ts';
import { blame } from './blame.ts';
import { refuseLockout } from './firewall.ts';
import { type Layout, layoutOf, networkPatches, PLAIN, withNicAlone } from './network.ts';
import { NEWER_DOCUMENTS, refuseNewerDocuments } from './newer-documents.ts';
import type { ConfigParams } from './params.ts';
import { dataDisksOf } from './params.ts';
import { type Content, placed, readPatches } from './patch-sources.ts';
import { mayServeBalancers, ownPatches } from './patches.ts';

/** The endpoint that the playbook asks for, if it does. */
export function chosenEndpoint({ endpoint, vip }: ConfigParams): string | undefined {
  if (isUnknown(endpoint)) throw new NotYet('endpoint is not known yet');
  return endpoint ?? (vip ? apiUrl(vip) : undefined);
}

/** The cluster's bundle. A dry run of a new cluster gets one that is thrown away, so that it can check the patches. */
async function bundleFor({ ctx, bundle, talosctl }: TalosClient, contract: string): Promise<Bundle> {
  if (bundle) return bundle;
  if (ctx.check) return generateBundle(talosctl, contract, 'dry run');
  throw new NotYet('the cluster has no Talos secrets yet', { hint: 'Run ensure-talos-secrets first.' });
}

async function refuseInstallOnData(config: MachineConfig, params: ConfigParams): Promise<void> {
  if (dataDisksOf(params).length === 0) return;
  const dataDisk = dataDisksOf(params).find((disk) => disk === config.textAt('machine.install.disk'));
  if (dataDisk) {
    throw new IchorError(`Talos would be installed on the data disk ${dataDisk}`, { hint: 'Name the OS disk.' });
  }
  if (config.at('machine.install.diskSelector') !== undefined) {
    throw new IchorError('a patch sets machine.install.diskSelector, which might select the data disk', {
      hint: 'Remove it, and name the OS disk by its path.',
    });
  }
}

export interface ClusterFacts {
  endpoint: string;
  kubernetesVersion: string;
  /** Whether control planes that take the workloads also take the traffic of load balancers. */
  servesBalancers: boolean;
  /** The machine, if it can be asked for its links. */
  node?: TalosApi;
  /** The addresses go on every link with the NIC's MAC, whatever the patches say. */
  plainNetwork?: boolean;
}

/** For checking the patches of a node whose endpoint is not known yet. */
export const SOME_ENDPOINT = 'https://localhost:6443';

/** All that a node's config follows from, beside the cluster's secrets. */
export interface Recipe {
  request: ConfigRequest;
  layout: Layout;
}

export async function recipeOf(
  talos: TalosClient,
  params: ConfigParams,
  facts: ClusterFacts,
  patches: readonly Content[],
): Promise<Recipe> {
  const contract = talos.bundle?.contract ?? contractOf(await talosVersion(talos.ctx));
  const documents = patches.flatMap((patch) => patch.documents);
  const layout = facts.plainNetwork ? PLAIN : await layoutOf(params, documents, facts.node);
  const { before, after } = networkPatches(params, layout);
  const own = ownPatches(params, contract, facts.servesBalancers && mayServeBalancers(params, documents));
  const all = [...[...own, ...before].map((document) => [document]), ...patches.map(({ content }) => content), after];
  const request = {
    endpoint: facts.endpoint,
    kubernetesVersion: facts.kubernetesVersion,
    role: params.role,
    contract,
    installer: params.installer,
    installDisk: params.install_disk ?? undefined,
    additionalSans: params.additional_sans,
    patches: all.filter(({ length }) => length > 0),
  };
  return { request, layout };
}

async function generate(
  talos: TalosClient,
  params: ConfigParams,
  facts: ClusterFacts,
  patches: readonly Content[],
): Promise<MachineConfig> {
  const { ctx } = talos;
  const { request, layout } = await recipeOf(talos, params, facts, patches);
  const text = await generateConfig(talos.talosctl, await bundleFor(talos, request.contract), request);
  return withNicAlone(ctx, await parsedConfig(ctx, text), params, layout);
}

async function explain(talos: TalosClient, params: ConfigParams, facts: ClusterFacts, error: unknown): Promise<never> {
  if (!(error instanceof InvalidConfig)) throw error;
  throw await blame(talos.ctx, error, await readPatches(talos.ctx, params), async (patches) =>
    validateConfig(talos.talosctl, await generate(talos, params, facts, patches), Boolean(params.install_disk)),
  );
}

/** Makes a node's config. */
export async function renderConfig(
  talos: TalosClient,
  params: ConfigParams,
  facts: ClusterFacts,
): Promise<MachineConfig> {
  const patches = await readPatches(talos.ctx, params);
  const config = await generate(talos, params, facts, patches).catch((error) => explain(talos, params, facts, error));
  await refuseInstallOnData(config, params).catch((error) =>
    placed(talos.ctx, params, ['machine.install.diskSelector', 'machine.install.disk'], error),
  );
  return config;
}

/** Has talosctl validate the config that was rendered from these facts. */
export async function checkConfig(
  talos: TalosClient,
  params: ConfigParams,
  facts: ClusterFacts,
  config: MachineConfig,
): Promise<void> {
  const warnings = await validateConfig(talos.talosctl, config, Boolean(params.install_disk)).catch((error) =>
    explain(talos, params, facts, error),
  );
  for (const warning of warnings) talos.ctx.warn(`Talos config: ${warning}`);
}

export async function refuseNewer(
  { ctx }: TalosClient,
  params: ConfigParams,
  ...configs: MachineConfig[]
): Promise<void> {
  try {
    refuseNewerDocuments(params.name, ...configs);
  } catch (error) {
    await placed(ctx, params, NEWER_DOCUMENTS, error);
  }
}

/** Makes and checks the config of a node that has none yet. */
export async function firstConfig(
  talos: TalosClient,
  params: ConfigParams,
  facts: ClusterFacts,
): Promise<MachineConfig> {
  const config = await renderConfig(talos, params, facts);
  await refuseNewer(talos, params, config);
  await checkConfig(talos, params, facts, config);
  await refuseLockout(params.name, config).catch((error) =>
    placed(talos.ctx, params, ['NetworkDefaultActionConfig'], error),
  );
  return talos.bundle?.rotation ? inPhase(talos.ctx, config, talos.bundle.rotation) : config;
}
