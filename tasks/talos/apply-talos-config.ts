import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { withoutSecrets } from '../../lib/clients/talos/index.ts';
import { type Change, defineTask } from '../../lib/sdk/index.ts';
import { nodeDefaults, nodeParams } from './cluster/members.ts';
import { printable } from './config/compare.ts';
import { deliverFirst, deliverUpdate } from './config/deliver.ts';
import { areHarmless, type Difference, reboots } from './config/effects.ts';
import { type ApplyParams, type Configured, type NodeConfig, observeConfig } from './config/observe.ts';
import { configDefaults, configParams } from './config/params.ts';
import { putBack } from './config/undo.ts';
import { guard } from './guard/index.ts';
import { type GuardParams, guardDefaults, guardParams, parallelWorkers } from './guard/params.ts';
import { plannedNames } from './manifests/owed.ts';

const resourceOf = (name: string): string => `Talos config of ${name}`;

function noteOn(difference: Difference, all: readonly Difference[]): string | undefined {
  if (difference.effect === 'reboot') return 'the node reboots';
  if (difference.effect === 'risky') return difference.note ?? 'it may cut the node off, and is undone if it does';
  return areHarmless(all) ? undefined : 'applied with the rest of the config';
}

/** A config is applied whole, so its changes share the highest risk among them. */
function updates(name: string, { running, wanted, differences }: Configured): Change[] {
  const outage = { risk: 'restart', machine: name, ...(!reboots(differences) && { inPlace: true }) } as const;
  return differences.map((difference, index) => {
    const [from, to] = [difference.from, difference.to].map((value) => withoutSecrets(value, difference.path));
    const note = noteOn(difference, differences) ?? (isDeepStrictEqual(from, to) ? 'a secret differs' : undefined);
    return {
      action: 'update',
      resource: resourceOf(name),
      field: difference.field,
      from,
      to,
      ...(areHarmless(differences) ? { risk: 'safe' } : outage),
      ...(note && { note }),
      ...(index === 0 && { diff: { before: printable(running), after: printable(wanted) } }),
    };
  });
}

export default defineTask<ApplyParams & GuardParams, NodeConfig>({
  name: 'apply-talos-config',
  summary: 'A Talos node with exactly this machine config, made and checked by talosctl.',
  description:
    'A node in maintenance mode is given its config and installs itself. On a running node only a config that ' +
    'differs is applied, and never a new version of Kubernetes. Whatever is not known to be harmless needs ' +
    '`--allow restart`, is tried on one node at a time, and is undone if that node is not well under it. ' +
    'A change of role, CA or cluster identity is refused, and so is a node that ' +
    "other secrets configured.\n\nThe task also guards every restart and removal of its hosts' machines: it checks " +
    'etcd, drains the node, and waits for health afterwards.',
  example: `- apply-talos-config:
    address: 192.0.2.11
    control_planes: [192.0.2.11]
    role: controlplane
    installer: ghcr.io/siderolabs/installer:v1.12.11
    install_disk: /dev/vda
    kubernetes_version: v1.35.0
    patches:
      - machine: { nodeLabels: { zone: a } }`,
  returns: { name: "The node's host name.", role: '`controlplane` or `worker`.' },
  params: z.strictObject({ ...nodeParams, ...configParams, ...guardParams, parallel_workers: parallelWorkers }),
  defaultsFrom: { ...nodeDefaults, ...configDefaults, ...guardDefaults, parallel_workers: 'talos_parallel_workers' },
  lifetime: 'inside',
  needsMachine: true,
  joinsOutage: true,
  id: ({ name }) => resourceOf(name),
  observe: observeConfig,

  plan({ name, role }, actual) {
    if (actual.state === 'installing') return [];
    if (actual.state === 'configured') return updates(name, actual);
    return [{ action: 'create', resource: resourceOf(name), to: role, risk: 'safe' }];
  },

  plannedAs: (_params, actual) =>
    actual.state === 'configured' && actual.manifests ? plannedNames(actual.manifests.leaving) : [],

  async apply(params, { actual }, ctx) {
    if (actual.state === 'maintenance') await deliverFirst(ctx, params, actual);
    if (actual.state === 'configured') await deliverUpdate(ctx, params, actual);
  },

  async undo(params, { actual }, ctx) {
    if (actual.state === 'configured') await putBack(ctx, params, actual);
  },

  guard,
  result: ({ name, role }) => ({ name, role }),
});
