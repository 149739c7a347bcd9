import {
  type Bundle,
  generateBundle,
  generateConfig,
  MachineConfig,
  type TalosClient,
} from '../../../lib/clients/talos/index.ts';
import { IchorError, isUnknown, NotYet } from '../../../lib/sdk/index.ts';
import { apiUrl } from '../cluster/members.ts';
import { talosVersion } from '../cluster/reach.ts';
import { contractOf } from '../cluster/versions.ts';
import type { ConfigParams } from './params.ts';
import { patchesFor } from './patches.ts';

/** The endpoint that the playbook asks for, if it does. */
export function chosenEndpoint({ endpoint, vip }: ConfigParams): string | undefined {
  if (isUnknown(endpoint)) throw new NotYet('endpoint is not known yet');
  return endpoint ?? (vip ? apiUrl(vip) : undefined);
}

/** The cluster's bundle. A dry run of a new cluster gets one that is thrown away, so that it can check the patches. */
async function bundleFor({ ctx, bundle, talosctl }: TalosClient, contract: string): Promise<Bundle> {
  if (bundle) return bundle;
  if (ctx.check) return generateBundle(talosctl, contract);
  throw new NotYet('the cluster has no Talos secrets yet', { hint: 'Run ensure-talos-secrets first.' });
}

function refuseInstallOnData(config: MachineConfig, { data_disk: dataDisk }: ConfigParams): void {
  if (!dataDisk) return;
  if (config.textAt('machine.install.disk') === dataDisk) {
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
}

/** Makes a node's config. It asks no node. */
export async function renderConfig(
  talos: TalosClient,
  params: ConfigParams,
  facts: ClusterFacts,
): Promise<MachineConfig> {
  const { ctx } = talos;
  const contract = talos.bundle?.contract ?? contractOf(await talosVersion(ctx));
  const patches = await patchesFor(ctx, params, contract);
  const text = await generateConfig(talos.talosctl, await bundleFor(talos, contract), {
    ...facts,
    role: params.role,
    contract,
    installer: params.installer,
    installDisk: params.install_disk ?? undefined,
    additionalSans: params.additional_sans,
    patches,
  });
  const config = new MachineConfig(ctx, text);
  refuseInstallOnData(config, params);
  return config;
}
