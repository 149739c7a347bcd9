import type { Properties } from '../api/fields.ts';
import { splitList } from '../api/fields.ts';
import type { Vm, World } from '../world.ts';

export const sidOf = (vmid: string): string => `vm:${vmid}`;

/** One that is `ignored` is as any other VM. */
export function isUnderHa(world: World, vmid: string): boolean {
  const resource = world.haResources.get(sidOf(vmid));
  return resource !== undefined && resource.state !== 'ignored';
}

export const membersOf = (rule: Properties): string[] => splitList(rule.resources);

/** Each node of a rule or group, with its priority. */
export function prioritiesOf({ nodes }: Properties): Map<string, number> {
  return new Map(splitList(nodes).map((entry) => [entry.split(':')[0] ?? '', Number(entry.split(':')[1] ?? 0)]));
}

export function dropFromHa(world: World, sid: string): void {
  world.haResources.delete(sid);
  for (const rule of world.haRules.values()) {
    const rest = membersOf(rule).filter((member) => member !== sid);
    if (rest.length > 0) world.haRules.set(rule.rule ?? '', { ...rule, resources: rest.join(',') });
    else world.haRules.delete(rule.rule ?? '');
  }
}

/** Why a rule cannot hold beside the others that are on. */
export function conflictsOf(world: World, rule: Properties): string[] {
  if (rule.disable) return [];
  const members = membersOf(rule);
  const others = world.haRules.values().filter((other) => other.rule !== rule.rule && !other.disable);
  const pinning = (sids: string[]): Properties[] =>
    others.filter((other) => other.nodes && membersOf(other).some((sid) => sids.includes(sid)));
  const sharing = (affinity: string, least: number): Properties[] =>
    others.filter(
      (other) => other.affinity === affinity && membersOf(other).filter((sid) => members.includes(sid)).length >= least,
    );
  const opposite = rule.affinity === 'positive' ? 'negative' : 'positive';
  const isApart = rule.affinity === 'negative';
  const pinned = members.find((sid) => pinning([sid]).length > 0);
  const allowed = new Set(pinning(members).flatMap((other) => [...prioritiesOf(other).keys()]));
  const found = rule.nodes
    ? [
        pinned && `resource '${pinned}' is already used in another node affinity rule`,
        sharing('positive', 1).some((other) => pinning(membersOf(other)).length > 0) &&
          'at least one resource is in a positive resource affinity rule and there are other resources in at least one other node affinity rule already',
      ]
    : [
        members.length < 2 && 'rule is ineffective as there are less than two resources',
        isApart && members.length > world.nodes.keys().length && 'rule defines more resources than available nodes',
        sharing(opposite, 2).length > 0 &&
          `rule shares two or more resources with a ${opposite} resource affinity rule`,
        isApart &&
          members.filter((sid) => pinning([sid]).length > 0).length > allowed.size &&
          'two or more resources are restricted to less nodes than available to the resources',
      ];
  return found.filter((one) => typeof one === 'string');
}

/** The online nodes on which the manager would let a VM be, and those among them that it likes best. */
export function nodesFor(world: World, vm: Vm): { allowed: string[]; best: string[] } {
  const sid = sidOf(vm.vmid);
  const rules = world.haRules
    .values()
    .filter((rule) => !rule.disable && membersOf(rule).includes(sid) && conflictsOf(world, rule).length === 0);
  const pin = rules.find(({ nodes }) => nodes) ?? world.haGroups.get(world.haResources.get(sid)?.group ?? '') ?? {};
  const priorities = prioritiesOf(pin);
  const shunned = rules
    .filter(({ affinity }) => affinity === 'negative')
    .flatMap(membersOf)
    .flatMap((other) => (other === sid ? [] : (world.vms.get(other.slice(3))?.node ?? [])));
  const allowed = world.nodes
    .values()
    .filter(({ name, online }) => online && !shunned.includes(name))
    .map(({ name }) => name)
    .filter((name) => (pin.strict ?? pin.restricted) !== '1' || priorities.has(name));
  const rank = (name: string): number => priorities.get(name) ?? -1;
  return { allowed, best: allowed.filter((name) => rank(name) === Math.max(...allowed.map(rank))) };
}
