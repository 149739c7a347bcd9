// One rule of placement, as version 9 keeps it, and as the groups of version 8 come to the same.
import type { ProxmoxReader, ProxmoxWriter } from '../../../lib/clients/proxmox/index.ts';
import { apiPath, listGuests, listNodes } from '../../../lib/clients/proxmox/index.ts';
import type { MarkedComment } from '../../../lib/sdk/index.ts';
import { formatComment } from '../../../lib/sdk/index.ts';
import type { HaGroup } from './config.ts';
import { haResourcePath, hasRules, listHaGroups, listHaResources, listHaRules, sidOf } from './config.ts';

export interface HaRule extends MarkedComment {
  name: string;
  vmids: number[];
  keep?: 'apart' | 'together';
  nodes: Map<string, number>;
  strict: boolean;
  /** Whether it holds as it says: it is not disabled, and on version 8 its groups fit where the VMs are. */
  holds: boolean;
}

export interface RuleStore {
  list(pve: ProxmoxReader): Promise<HaRule[]>;
  /** `before` is the rule of that name, if there is one. */
  write(pve: ProxmoxWriter, rule: HaRule, before: HaRule | undefined): Promise<void>;
  remove(pve: ProxmoxWriter, rule: HaRule): Promise<void>;
}

export function printNodes(nodes: ReadonlyMap<string, number>): string {
  return [...nodes]
    .map(([node, priority]) => (priority === 0 ? node : `${node}:${priority}`))
    .sort()
    .join(',');
}

const rulePath = (name: string): string => apiPath`/cluster/ha/rules/${name}`;

const rules: RuleStore = {
  list: async (pve) =>
    (await listHaRules(pve)).map(({ rule, resources, affinity, nodes, strict, disable, comment }) => ({
      ...{ name: rule, vmids: resources, nodes, strict, holds: !disable, ...comment },
      keep: affinity === undefined ? undefined : affinity === 'negative' ? 'apart' : 'together',
    })),
  async write(pve, rule, before) {
    const { name, keep, nodes, strict, vmids, holds } = rule;
    const kind = keep
      ? { type: 'resource-affinity', affinity: keep === 'apart' ? 'negative' : 'positive' }
      : { type: 'node-affinity', nodes: printNodes(nodes), strict };
    const values = { ...kind, resources: vmids.map(sidOf).join(), comment: formatComment(rule) };
    // A disable of 0 does nothing.
    if (before)
      await pve.write('PUT', rulePath(name), { ...values, delete: holds && !before.holds ? 'disable' : undefined });
    else await pve.write('POST', '/cluster/ha/rules', { rule: name, ...values });
  },
  remove: async (pve, { name }) => void (await pve.write('DELETE', rulePath(name))),
};

/** Version 8 has no rule that keeps VMs apart, so each gets a group of its own, without the nodes of the others. */
const APART = /^(.+)-apart-\d+$/;
const ruleNameOf = ({ group }: HaGroup): string => APART.exec(group)?.[1] ?? group;
const groupPathOf = (name: string): string => apiPath`/cluster/ha/groups/${name}`;

async function groupsFor(
  pve: ProxmoxReader,
  { name, keep, vmids, nodes, strict }: HaRule,
): Promise<{ group: string; nodes: string; restricted: boolean; vmids: number[] }[]> {
  if (!keep) return [{ group: name, nodes: printNodes(nodes), restricted: strict, vmids }];
  const [all, guests] = await Promise.all([listNodes(pve), listGuests(pve)]);
  return vmids.map((vmid) => {
    const others = guests.filter((guest) => guest.vmid !== vmid && vmids.includes(guest.vmid)).map(({ node }) => node);
    const free = all.map((node) => node.name).filter((node) => !others.includes(node));
    return { group: `${name}-apart-${vmid}`, nodes: free.sort().join(), restricted: true, vmids: [vmid] };
  });
}

/** Leaves the rule with just these groups, each with just its VMs. */
async function writeGroups(
  pve: ProxmoxWriter,
  rule: HaRule,
  wanted: Awaited<ReturnType<typeof groupsFor>>,
): Promise<void> {
  const present = (await listHaGroups(pve))
    .filter((group) => ruleNameOf(group) === rule.name)
    .map(({ group }) => group);
  for (const { group, nodes, restricted } of wanted) {
    const values = { nodes, restricted, comment: formatComment(rule) };
    await (present.includes(group)
      ? pve.write('PUT', groupPathOf(group), values)
      : pve.write('POST', '/cluster/ha/groups', { group, ...values }));
  }
  for (const { vmid, group: old } of await listHaResources(pve)) {
    const group = wanted.find(({ vmids }) => vmids.includes(vmid))?.group;
    if (group !== old && (group || present.includes(old ?? '')))
      await pve.write('PUT', haResourcePath(vmid), group ? { group } : { delete: 'group' });
  }
  for (const group of present)
    if (!wanted.some((one) => one.group === group)) await pve.write('DELETE', groupPathOf(group));
}

const groups: RuleStore = {
  async list(pve) {
    const [all, resources] = await Promise.all([listHaGroups(pve), listHaResources(pve)]);
    const firsts = all.filter((group) => all.find((other) => ruleNameOf(other) === ruleNameOf(group)) === group);
    const found = firsts.map(async (first): Promise<HaRule> => {
      const own = all.filter((group) => ruleNameOf(group) === ruleNameOf(first));
      const vmids = resources.filter((one) => own.some(({ group }) => group === one.group)).map(({ vmid }) => vmid);
      const rule = {
        name: ruleNameOf(first),
        vmids,
        nodes: first.nodes,
        strict: first.restricted,
        holds: true,
        ...first.comment,
      };
      if (!APART.test(first.group)) return rule;
      const apart = { ...rule, keep: 'apart', nodes: new Map(), strict: false } as const;
      const wanted = await groupsFor(pve, apart);
      const fits = ({ group, nodes, restricted }: HaGroup): boolean =>
        restricted && wanted.some((one) => one.group === group && one.nodes === printNodes(nodes));
      return { ...apart, holds: own.every(fits) };
    });
    return Promise.all(found);
  },
  write: async (pve, rule) => writeGroups(pve, rule, await groupsFor(pve, rule)),
  remove: (pve, rule) => writeGroups(pve, rule, []),
};

export async function ruleStore(pve: ProxmoxReader): Promise<RuleStore> {
  return (await hasRules(pve)) ? rules : groups;
}
