// Takes a cluster through the phases of a rotation. Each step can be repeated.
import {
  type Authority,
  BUNDLE_FILE,
  type Bundle,
  generateBundle,
  generateTalosconfig,
  ROTATION_FILE,
  type Rotation,
  storedEndpoints,
  TALOSCONFIG_FILE,
  withAuthority,
} from '../../../lib/clients/talos/index.ts';
import type { WriteContext } from '../../../lib/sdk/index.ts';
import { storeKubeconfig } from '../cluster/kubernetes.ts';
import { labelOf, type Member } from '../cluster/members.ts';
import { connect, reachOurs, talosVersion } from '../cluster/reach.ts';
import { contractOf } from '../cluster/versions.ts';
import { editsBetween } from '../config/compare.ts';
import { type TrialParams, takeBaseline } from '../config/health.ts';
import { configAfterTrial, tryConfig } from '../config/trial.ts';
import { inPhase } from './phases.ts';

export interface Cluster {
  control_planes: Member[];
  workers: Member[];
  timeout: number;
}

const PHASES = ['accept', 'issue', 'drop'] as const;
const DOING = { accept: 'accepts the new', issue: 'issues from the new', drop: 'drops the old' };

async function record(ctx: WriteContext, rotation: Rotation): Promise<Rotation> {
  await (await ctx.secrets()).write(ROTATION_FILE, `${JSON.stringify(rotation, null, 2)}\n`);
  return rotation;
}

export async function begin(
  ctx: WriteContext,
  bundle: Bundle,
  authority: Authority,
  generation: number,
): Promise<Rotation> {
  const { talosctl } = await connect(ctx);
  const { crt, key } = (await generateBundle(talosctl, contractOf(await talosVersion(ctx)), 'rotation')).authorities[
    authority
  ];
  const former = bundle.authorities[authority].crt;
  return record(ctx, { version: 1, authority, generation, phase: 'accept', former, next: { crt, key } });
}

/** As any change that may cut a node off, it is on trial until the node has proved well under it. */
async function advance(ctx: WriteContext, cluster: Cluster, member: Member, rotation: Rotation): Promise<void> {
  const talos = await connect(ctx);
  const { control_planes, timeout } = cluster;
  const params: TrialParams = {
    ...{ name: labelOf(member), address: member.address, internal_address: member.internal, control_planes, timeout },
    role: control_planes.includes(member) ? 'controlplane' : 'worker',
  };
  const { node } = await reachOurs(talos, member, timeout);
  const running = await configAfterTrial(talos, params, node);
  const config = inPhase(ctx, running, rotation);
  const edits = editsBetween(running, config);
  if (edits.length === 0 && running.trialSeconds === undefined) return;
  ctx.progress(`${params.name} ${DOING[rotation.phase]} authority`);
  const baseline = await takeBaseline(talos, params, node, edits);
  const proven = await tryConfig(ctx, talos, params, node, { config, edits, baseline });
  await talos.writer(ctx, proven).applyConfig(config, 'no-reboot');
}

/** So that the stored credentials work throughout, for ichor and for whoever else uses them. */
async function reissue(
  ctx: WriteContext,
  { control_planes, timeout }: Cluster,
  { authority }: Rotation,
): Promise<void> {
  if (authority === 'kubernetes') return storeKubeconfig(ctx, control_planes, timeout);
  const { talosctl, bundle } = await connect(ctx);
  const text = bundle && (await generateTalosconfig(talosctl, bundle, await storedEndpoints(ctx)));
  if (text) await (await ctx.secrets()).write(TALOSCONFIG_FILE, text);
}

export async function finish(ctx: WriteContext, cluster: Cluster, begun: Rotation): Promise<void> {
  const secrets = await ctx.secrets();
  for (const phase of PHASES.slice(PHASES.indexOf(begun.phase))) {
    const rotation = await record(ctx, { ...begun, phase });
    if (phase !== 'accept') await reissue(ctx, cluster, rotation);
    // Control planes first: a worker accepts whichever authorities they name when its own change.
    for (const member of [...cluster.control_planes, ...cluster.workers]) await advance(ctx, cluster, member, rotation);
    const { bundle } = await connect(ctx);
    if (phase === 'issue' && bundle) await secrets.write(BUNDLE_FILE, withAuthority(bundle, rotation));
  }
  // Until now a kubeconfig still trusted the old authority.
  if (begun.authority === 'kubernetes') await reissue(ctx, cluster, begun);
  await secrets.moveAside(ROTATION_FILE);
}
