import type { MachineConfig, TalosClient } from '../../../lib/clients/talos/index.ts';
import { isMapping } from '../../../lib/common/values.ts';
import { NotYet } from '../../../lib/sdk/index.ts';
import { apiUrl, type Member } from '../cluster/members.ts';
import { addressOf, firstAnswer, probe } from '../cluster/reach.ts';
import { kubernetesVersionOf } from './components.ts';
import type { ConfigParams } from './params.ts';
import { BALANCER_LABEL } from './patches.ts';
import { type ClusterFacts, chosenEndpoint } from './render.ts';

type Params = ConfigParams & { control_planes: Member[] };

/** Asked all at once: in a new cluster none has a config, and asking each in turn for one is slow. */
async function configuredAmong(talos: TalosClient, members: Member[]): Promise<Member[]> {
  const found = await Promise.all(members.map((member) => probe(talos, member)));
  return members.filter((_, index) => found[index]?.state === 'ours');
}

/** With no VIP the endpoint stays with one control plane for as long as that is in the inventory. */
async function defaultEndpoint(talos: TalosClient, members: Member[], own: string | undefined): Promise<string> {
  const places = await Promise.all(members.map((member) => addressOf(talos.ctx, member)));
  const urls = places.flatMap((at) => (at ? [apiUrl(at.address)] : []));
  // It may be the address of one that is down, or about to be rebuilt.
  const isGood = (url: string | undefined): url is string =>
    url !== undefined && (urls.includes(url) || urls.length < members.length);
  if (isGood(own)) return own;
  const peers = await firstAnswer(talos, await configuredAmong(talos, members), async (node) => {
    const { endpoint } = await node.config();
    return isGood(endpoint) ? endpoint : undefined;
  });
  const endpoint = peers ?? urls[0];
  if (endpoint === undefined) throw new NotYet('no control plane has an address yet');
  return endpoint;
}

/** A cluster that was built with the label keeps it. */
export function servesBalancers(config: MachineConfig | undefined): boolean {
  const labels = config?.at('machine.nodeLabels');
  return !(isMapping(labels) && BALANCER_LABEL in labels);
}

/** What a node takes from the running cluster rather than from the inventory. `running` is its own config, if any. */
export async function inheritedFacts(
  talos: TalosClient,
  params: Params,
  running: MachineConfig | undefined,
): Promise<ClusterFacts> {
  const { control_planes: members } = params;
  const model = running ?? (await firstAnswer(talos, await configuredAmong(talos, members), (node) => node.config()));
  return {
    endpoint: chosenEndpoint(params) ?? (await defaultEndpoint(talos, members, running?.endpoint)),
    // A new node whose kubelet were newer than the API server could not join.
    kubernetesVersion: (model && kubernetesVersionOf(model)) ?? params.kubernetes_version,
    servesBalancers: servesBalancers(model),
  };
}
