import { apiUrl, sameName } from '../../tasks/talos/cluster/members.ts';
import { unlessSilent } from '../../tasks/talos/cluster/reach.ts';
import { contractOf, minorOf, oldestFirst, refuseUnsupportedPair } from '../../tasks/talos/cluster/versions.ts';
import { componentsOf, keepVersions } from '../../tasks/talos/config/components.ts';
import { differences } from '../../tasks/talos/config/effects.ts';
import { servesBalancers } from '../../tasks/talos/config/inherit.ts';
import { refuseNewerDocuments } from '../../tasks/talos/config/newer-documents.ts';
import type { ConfigParams } from '../../tasks/talos/config/params.ts';
import { renderConfig } from '../../tasks/talos/config/render.ts';
import { schematicId, talosImage } from '../clients/factory/image.ts';
import { TalosClient } from '../clients/talos/client.ts';
import { type Bundle, type MachineConfig, recoverBundle } from '../clients/talos/index.ts';
import { openTalosctl, type Talosctl } from '../clients/talos/talosctl.ts';
import { IchorError } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';
import type { ReadContext } from '../sdk/index.ts';
import type { ImportedHost } from './inventory-files.ts';
import { type RunningNode, vipsOf } from './nodes.ts';
import { additionsOf, type ConfigEdit, editsBetween, INSTALL_IMAGE, removalsOf } from './patches.ts';
import { describeVm } from './vm-variables.ts';

/** site.yaml's install disk. */
const OS_DISK = '/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-scsi0';

export interface RecoveredCluster {
  talosctl: Talosctl;
  bundle: Bundle;
  vars: Vars;
  hosts: ImportedHost[];
  controlPlanes: RunningNode[];
}

/** What site.yaml gives every node alike. */
interface Common {
  talosctl: Talosctl;
  endpoint: string;
  vip: string | undefined;
  kubernetesVersion: string;
  hasWorkers: boolean;
}

function imageVariables(
  ctx: ReadContext,
  { vm, version, platform, extensions, schematic, config }: RunningNode,
  ip: unknown,
): Vars {
  const listed = talosImage.safeParse({ version, extensions }).data;
  const isExact = listed !== undefined && (schematic === undefined || schematic === schematicId(listed));
  if (schematic === undefined) {
    const what = `${vm.name} does not run an image of the Image Factory`;
    ctx.warn(`${what}. The first run with --allow restart upgrades it to one.`);
  }
  const image = {
    // The Factory's id also covers kernel arguments and the order of the extensions.
    ...(!isExact && schematic && { schematic }),
    ...(platform !== (ip ? 'nocloud' : 'metal') && { platform }),
    ...(config.textAt(INSTALL_IMAGE)?.includes('-secureboot') && { secureboot: true }),
  };
  return {
    talos_extensions: isExact ? listed.extensions.toSorted() : [],
    talos_image: Object.keys(image).length > 0 ? image : undefined,
  };
}

/** The config that site.yaml would make for the node, given these variables and patches. */
async function render(
  common: Common,
  bundle: Bundle,
  { vm, mac, config }: RunningNode,
  vars: Vars,
  patches: Vars[],
): Promise<MachineConfig> {
  const text = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
  const params: ConfigParams = {
    name: vm.name,
    role: config.isControlPlane ? 'controlplane' : 'worker',
    kubernetes_version: common.kubernetesVersion,
    installer: config.textAt(INSTALL_IMAGE) ?? 'unknown',
    install_disk: OS_DISK,
    mac,
    ip: text(vars.ip),
    gateway: text(vars.gateway),
    vip: common.vip,
    nics: {},
    data_disks: [],
    additional_sans: [],
    schedule_on_control_planes: !common.hasWorkers,
    patches,
  };
  const facts = { ...common, servesBalancers: servesBalancers(config), plainNetwork: true };
  const made = await renderConfig(new TalosClient(common.talosctl, bundle, undefined), params, facts);
  return keepVersions(common.talosctl.ctx, made, config);
}

/** The bundle, under the contract whose defaults come closest to what a control plane runs. */
async function closestBundle(common: Common, model: RunningNode): Promise<Bundle> {
  const newest = minorOf(contractOf(model.version));
  const attempt = async (minor: number): Promise<{ bundle: Bundle; distance: number }> => {
    const bundle = await recoverBundle(common.talosctl, model.config.text, `v1.${minor}`);
    return { bundle, distance: editsBetween(await render(common, bundle, model, {}, []), model.config).length };
  };
  const attempts = await Promise.all(Array.from({ length: newest + 1 }, (_, age) => attempt(newest - age)));
  return attempts.reduce((best, older) => (older.distance < best.distance ? older : best)).bundle;
}

async function recoverEdits(common: Common, bundle: Bundle, node: RunningNode, vars: Vars): Promise<ConfigEdit[]> {
  const edits = editsBetween(await render(common, bundle, node, vars, []), node.config);
  if (edits.length === 0) return edits;
  const patched = await render(common, bundle, node, vars, [...removalsOf(edits), ...additionsOf(edits)]);
  const left = differences(node.config, patched).filter(({ field }) => field !== INSTALL_IMAGE);
  if (left.length > 0) {
    const fields = left.map(({ field }) => field).join(', ');
    common.talosctl.ctx.warn(`No patch gives ${node.vm.name} its present ${fields}. --check --diff shows the change.`);
  }
  return edits;
}

async function describeHost(common: Common, bundle: Bundle, node: RunningNode): Promise<ImportedHost> {
  const { vm, config } = node;
  // site.yaml refuses a selector beside a data disk that it knows of.
  const machine = describeVm(vm, { mayHaveDataDisk: config.at('machine.install.diskSelector') === undefined });
  const address = { path: ['address'], value: node.node.at.address, personal: true };
  return {
    ...machine,
    name: vm.name,
    group: config.isControlPlane ? 'controlplane' : 'workers',
    vars: { ...machine.vars, ...imageVariables(common.talosctl.ctx, node, machine.vars.ip) },
    overrides: [...machine.overrides, ...(node.hasUnlistedAddress ? [address] : [])],
    edits: await recoverEdits(common, bundle, node, machine.vars),
  };
}

/** The guards of restarts and of the bootstrap count on an inventory that has every control plane. */
async function refuseMissingMembers(controlPlanes: readonly RunningNode[]): Promise<void> {
  const lists = await Promise.all(controlPlanes.map(({ node }) => node.etcdMembers().catch(unlessSilent)));
  const members = lists.flatMap((list) => list ?? []);
  const missing = members.find(({ hostname }) => !controlPlanes.some(({ vm }) => sameName(vm.name, hostname)));
  if (!missing) return;
  throw new IchorError(`${missing.hostname} (${missing.address}) is a member of etcd, but not among the VMs`, {
    hint: `Name its VM too. If it is gone for good: talosctl etcd remove-member ${missing.id}`,
  });
}

export function controlPlanesOf(nodes: readonly RunningNode[]): [RunningNode, ...RunningNode[]] {
  const [first, ...others] = nodes.filter(({ config }) => config.isControlPlane);
  if (first) return [first, ...others];
  throw new IchorError("none of these VMs is a control plane, and only those hold the cluster's secrets", {
    hint: 'Name the control planes too.',
  });
}

/** Works out the secrets, variables and patches from which site.yaml makes the configs that the nodes run. */
export async function recoverCluster(ctx: ReadContext, nodes: readonly RunningNode[]): Promise<RecoveredCluster> {
  const controlPlanes = controlPlanesOf(nodes);
  const [model] = controlPlanes;
  for (const { vm, config } of nodes) refuseNewerDocuments(vm.name, config);
  await refuseMissingMembers(controlPlanes);
  // An upgrade that stopped halfway is taken up again.
  const newest = (versions: string[]): string => oldestFirst(versions).at(-1) ?? '';
  const talosVersion = newest(nodes.map(({ version }) => version));
  const kubernetesVersion = newest(nodes.flatMap(({ config }) => componentsOf(config).map(({ version }) => version)));
  refuseUnsupportedPair(talosVersion, kubernetesVersion);

  const [vip] = vipsOf(model.config);
  const endpoint = model.config.endpoint ?? apiUrl(model.node.at.address);
  const implied = vip ? [vip] : controlPlanes.map(({ node }) => node.at.address);
  const isImplied = implied.map(apiUrl).includes(endpoint) && nodes.every(({ config }) => config.endpoint === endpoint);
  const talosctl = await openTalosctl(ctx, talosVersion);
  const common = { talosctl, endpoint, vip, kubernetesVersion, hasWorkers: controlPlanes.length < nodes.length };
  const bundle = await closestBundle(common, model);
  return {
    talosctl,
    bundle,
    controlPlanes,
    vars: {
      talos_version: talosVersion,
      kubernetes_version: kubernetesVersion,
      cluster_vip: vip,
      cluster_endpoint: isImplied ? undefined : endpoint,
    },
    hosts: await Promise.all(nodes.map((node) => describeHost(common, bundle, node))),
  };
}
