import * as z from 'zod';
import type { KubernetesNode } from '../../../lib/clients/kubernetes/index.ts';
import type { ReadContext } from '../../../lib/sdk/index.ts';
import { type Member, sameName } from './members.ts';

const groups = z.object({ all: z.array(z.string()) });

export function isNodeOf({ name, address, internal = address }: Member, node: KubernetesNode): boolean {
  return sameName(name, node.name) || node.addresses.includes(internal ?? '');
}

/** The Nodes that are none of these members, and no host of the inventory. */
export async function unlistedNodes(
  ctx: ReadContext,
  nodes: readonly KubernetesNode[],
  members: readonly Member[],
): Promise<KubernetesNode[]> {
  const hosts = new Set(groups.parse(await ctx.vars.get('groups')).all);
  return nodes.filter(
    (node) =>
      !hosts.has(node.name) &&
      ![...hosts].some((host) => sameName(host, node.name)) &&
      !members.some((member) => isNodeOf(member, node)),
  );
}
