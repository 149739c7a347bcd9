import * as z from 'zod';
import type { TalosClient } from '../../lib/clients/talos/index.ts';
import { defineTask, NotYet } from '../../lib/sdk/index.ts';
import { refuseBadStep } from '../kubernetes/maintenance/version-step.ts';
import { requireHealthy, saveSnapshot, viewEtcd } from './cluster/etcd.ts';
import { clusterDefaults, controlPlanes, labelOf, type Member, timeout, workers } from './cluster/members.ts';
import { connect, eventually, firstAnswer, reachOurs } from './cluster/reach.ts';
import { oldestFirst, refuseUnsupportedPair, version } from './cluster/versions.ts';
import { type Component, componentsOf } from './config/components.ts';

/** There while an upgrade runs. Its last step, updating manifests such as kube-proxy's, leaves no trace in a config. */
const MARKER = 'kubernetes-upgrade.json';

const params = z.strictObject({
  version: version.describe('The version that is wanted.'),
  control_planes: controlPlanes,
  workers,
  timeout,
});

function componentsOn(talos: TalosClient, member: Member): Promise<Component[] | undefined> {
  return firstAnswer(talos, [member], async (node) => {
    const config = await node.config();
    return componentsOf(config).filter(({ section }) => config.at(`${section.join('.')}.disabled`) !== true);
  });
}

export default defineTask({
  name: 'upgrade-k8s',
  summary: 'A cluster that runs this version of Kubernetes, reached with `talosctl upgrade-k8s`.',
  description:
    'It needs `--allow restart`, a healthy etcd and an answer from every node, and takes a snapshot first. It ' +
    'always covers the whole cluster. A downgrade, a skipped minor, and a version that a node cannot run are refused.',
  example: `- upgrade-k8s:
    version: v1.35.0
    control_planes: [192.0.2.11, 192.0.2.12, 192.0.2.13]`,
  returns: { version: 'The oldest version that any component has.' },
  params,
  defaultsFrom: { ...clusterDefaults, workers: 'talos_workers', version: 'kubernetes_version' },
  lifetime: 'inside',
  id: () => 'Kubernetes',

  async observe({ version: wanted, control_planes, workers }, ctx) {
    const talos = await connect(ctx);
    const members = [...control_planes, ...workers];
    const answers = await Promise.all(members.map((member) => componentsOn(talos, member)));
    const components = answers.flatMap((answer) => answer ?? []);
    const versions = oldestFirst(components.map((component) => component.version));
    if (versions.length === 0) throw new NotYet('no node is configured and running yet');
    for (const running of versions) refuseBadStep('Kubernetes', 'the cluster', running, wanted);

    const unfinished = (await (await ctx.secrets()).read(MARKER)) !== undefined;
    const silent = members.filter((_, index) => answers[index] === undefined);
    if ((unfinished || versions[0] !== wanted) && silent.length > 0) {
      throw new NotYet(`Kubernetes is not upgraded while ${silent.map(labelOf).join(', ')} does not answer`);
    }
    return { version: versions[0], unfinished, components };
  },

  plan({ version: to }, { version: from, unfinished }) {
    if (from === to && !unfinished) return [];
    const note = unfinished ? 'finishes an upgrade that was interrupted' : undefined;
    return [{ action: 'update', resource: 'Kubernetes', field: 'version', from, to, risk: 'restart', note }];
  },

  async apply({ version: wanted, control_planes, workers, timeout }, { actual }, ctx) {
    const talos = await connect(ctx);
    const members = [...control_planes, ...workers];
    // Not in `observe`, since a dry run would refuse what the Talos upgrade before this task makes possible.
    const nodes = await Promise.all(members.map((member) => reachOurs(talos, member, timeout)));
    for (const running of await Promise.all(nodes.map(({ node }) => node.version())))
      refuseUnsupportedPair(running, wanted);
    const { via } = await eventually(ctx, 'a healthy etcd', timeout, async () => {
      const view = await viewEtcd(talos, control_planes);
      requireHealthy(view.members);
      return view;
    });
    await saveSnapshot(ctx, talos, via);

    const secrets = await ctx.secrets();
    await secrets.write(MARKER, `${JSON.stringify({ version: 1, to: wanted })}\n`);
    ctx.progress(`upgrading Kubernetes to ${wanted}, one component and node at a time`);
    // Without them talosctl would put back the stock registries.
    const images = Object.fromEntries(actual.components.map(({ name, repository }) => [name, repository]));
    await talos.writer(ctx, via).upgradeKubernetes(wanted, images, (members.length + 1) * timeout * 1000);
    await secrets.moveAside(MARKER);
  },

  result: (_params, { version }) => ({ version }),
});
