import { isDeepStrictEqual } from 'node:util';
import { isMapping, type Vars } from '../common/values.ts';

export type Group = 'controlplane' | 'workers';

/** A value at a path in a tree of mappings. */
export interface Leaf {
  path: string[];
  value: unknown;
  /** It must not pass to a host that is added later, even if all the present ones have it. */
  personal?: boolean;
}

export interface Member {
  name: string;
  group: Group;
}

/** Something for each place where an inventory holds variables. */
export interface Layers<Content> {
  all: Content;
  groups: Record<Group, Content>;
  hosts: Record<string, Content>;
}

export function treeOf(leaves: readonly Leaf[]): Vars {
  const root: Vars = {};
  for (const { path, value } of leaves) {
    let parent = root;
    for (const key of path.slice(0, -1)) {
      const child = isMapping(parent[key]) ? parent[key] : {};
      parent[key] = child;
      parent = child;
    }
    parent[path.at(-1) ?? ''] = structuredClone(value);
  }
  return root;
}

/** Puts what every host has in `all`, what every host of a group has in the group, and the rest with its host. */
export function shareOut<Host extends Member, Item extends Leaf>(
  hosts: readonly Host[],
  itemsOf: (host: Host) => Item[],
): Layers<Item[]> {
  const lacking = (items: Item[]) => (item: Item) => !items.some((other) => isDeepStrictEqual(item, other));
  const common = (some: readonly Host[]): Item[] =>
    (some[0] ? itemsOf(some[0]) : []).filter(
      (item) => !item.personal && !some.some((host) => lacking(itemsOf(host))(item)),
    );
  const all = common(hosts);
  const ofGroup = (group: Group): Item[] => common(hosts.filter((host) => host.group === group));
  return {
    all,
    groups: {
      controlplane: ofGroup('controlplane').filter(lacking(all)),
      workers: ofGroup('workers').filter(lacking(all)),
    },
    hosts: Object.fromEntries(hosts.map((host) => [host.name, itemsOf(host).filter(lacking(ofGroup(host.group)))])),
  };
}

/** The first of the values that occur most. */
function commonest(values: readonly unknown[]): unknown {
  const counts = values.map((value) => values.filter((other) => isDeepStrictEqual(value, other)).length);
  return values[counts.indexOf(Math.max(...counts))];
}

/** Gives each layer the commonest value of each variable, so that a host that is added later has them all. */
export function layerVariables(hosts: readonly (Member & { vars: Vars })[], personal: readonly string[]): Layers<Vars> {
  const names = [...new Set(hosts.flatMap(({ vars }) => Object.keys(vars)))];
  const usual = (some: typeof hosts): Vars => {
    const shared = names.filter((name) => !personal.includes(name));
    return Object.fromEntries(shared.map((name) => [name, commonest(some.map(({ vars }) => vars[name]))]));
  };
  const over = (inherited: Vars, vars: Vars): Vars => {
    const differing = names.filter((name) => !isDeepStrictEqual(vars[name], inherited[name]));
    return Object.fromEntries(differing.map((name) => [name, vars[name] ?? null]));
  };
  const all = usual(hosts);
  const ofGroup = (group: Group): Vars => {
    const members = hosts.filter((host) => host.group === group);
    return members.length > 0 ? usual(members) : all;
  };
  return {
    all: over({}, all),
    groups: { controlplane: over(all, ofGroup('controlplane')), workers: over(all, ofGroup('workers')) },
    hosts: Object.fromEntries(hosts.map(({ name, group, vars }) => [name, over(ofGroup(group), vars)])),
  };
}
