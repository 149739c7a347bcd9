import { randomUUID } from 'node:crypto';
import { isIP } from 'node:net';
import { ApiError, badParameter, type Request } from './request.ts';
import { type Commands, type Group, Job, type Rule, sameName, shownTags, type World } from './world.ts';

export function addGroup(world: World, account: string, name: string, description: string | undefined): Group {
  const group = { id: randomUUID(), name, account, description, rules: [], tags: {} };
  world.groups.set(group.id, group);
  return group;
}

export function groupNamed(world: World, account: string, name: string): Group | undefined {
  return world.groups.values().find((group) => group.account === account && sameName(group.name, name));
}

/** A destroyed instance stays a member until it is expunged. */
function memberIds(world: World, { id }: Group): string[] {
  return world.instances.values().flatMap((instance) => (instance.groupIds.includes(id) ? instance.id : []));
}

function shownRule(world: World, { id, protocol, first, last, cidr, peerId = '' }: Rule): object {
  const peer = world.groups.get(peerId);
  const range = protocol === 'icmp' ? { icmptype: first, icmpcode: last } : { startport: first, endport: last };
  return { ruleid: id, protocol, ...range, cidr, securitygroupname: peer?.name, account: peer?.account, tags: [] };
}

function shown(world: World, group: Group): { id: string } {
  const { id, name, description, rules, tags } = group;
  const going = (way: Rule['direction']): object[] =>
    rules.filter(({ direction }) => direction === way).map((rule) => shownRule(world, rule));
  const members = memberIds(world, group);
  return Object.assign({ id, name, description }, world.shownOwner(group), {
    ingressrule: going('Ingress'),
    egressrule: going('Egress'),
    tags: shownTags(tags),
    virtualmachinecount: members.length,
    virtualmachineids: members,
  });
}

function icmpRange(request: Request): [number, number] {
  const [type, code] = [request.integer('icmptype'), request.integer('icmpcode')];
  if (type === undefined || code === undefined) throw badParameter('Invalid ICMP type/code specified');
  if ((type === -1) !== (code === -1)) throw badParameter('Invalid icmp code');
  if ([type, code].some((number) => number < -1 || number > 255)) throw badParameter('Invalid icmp type/code');
  return [type, code];
}

function rangeOf(request: Request, protocol: string): [number, number] {
  if (protocol === 'icmp') return icmpRange(request);
  const [start, end] = [request.integer('startport'), request.integer('endport')];
  if (protocol === 'all') {
    if ((start ?? end) === undefined) return [0, 0];
    throw badParameter('Cannot specify startPort or endPort without specifying protocol');
  }
  if (protocol !== 'tcp' && protocol !== 'udp') throw badParameter(`Invalid protocol ${protocol}`);
  if (start === undefined || end === undefined || start < 0 || start > end || end > 65_535) {
    throw badParameter(`Invalid port range ${start}:${end}`);
  }
  return [start, end === 0 ? 65_535 : end];
}

function peersOf(world: World, request: Request): Pick<Rule, 'cidr' | 'peerId'>[] {
  const networks = (request.list('cidrlist') ?? []).map((cidr) => {
    const [, address = '', prefix] = /^(.+)\/(\d+)$/.exec(cidr) ?? [];
    if (!isIP(address) || Number(prefix) > (isIP(address) === 4 ? 32 : 128)) throw badParameter(`Invalid cidr ${cidr}`);
    return { cidr };
  });
  const groups = request.maps('usersecuritygrouplist').map(({ group, account }) => {
    if (!group || !account) throw badParameter("Invalid user group specified, 'group' and 'account' cannot be null");
    const peer = groupNamed(world, account, group);
    if (!peer) throw badParameter(`Nonexistent group ${group} for account ${account}`);
    return { peerId: peer.id };
  });
  if (networks.length + groups.length > 0) return [...networks, ...groups];
  throw badParameter('At least one cidr or at least one security group needs to be specified');
}

function authorize(direction: Rule['direction']): Commands[string] {
  return (world, request) => {
    const group = request.entity('securitygroupid', world.groups.values());
    return new Job(() => {
      const protocol = (request.text('protocol') ?? 'all').toLowerCase().replace(/^1$/, 'icmp');
      const [first, last] = rangeOf(request, protocol);
      const keyOf = (rule: Rule): string =>
        [rule.direction, rule.protocol, rule.first, rule.last, rule.cidr ?? rule.peerId].join();
      const added = peersOf(world, request)
        .map((peer): Rule => ({ id: randomUUID(), direction, protocol, first, last, ...peer }))
        .filter((rule) => !group.rules.some((old) => keyOf(old) === keyOf(rule)));
      if (added.length === 0) {
        throw new ApiError(530, `Failed to authorize security group ${direction.toLowerCase()} rule(s)`);
      }
      group.rules.push(...added);
      world.groups.set(group.id, group);
      return { securitygroup: shown(world, { ...group, rules: added }) };
    });
  };
}

function revoke(direction: Rule['direction']): Commands[string] {
  return (world, request) => {
    const rules = world.groups.values().flatMap((group) => group.rules.map((rule) => ({ ...rule, group })));
    const { id, group, direction: own } = request.entity('id', rules);
    return new Job(() => {
      if (own !== direction) throw badParameter(`Mismatch in rule type for security rule with id ${id}`);
      group.rules = group.rules.filter((rule) => rule.id !== id);
      world.groups.set(group.id, group);
      return { success: true };
    });
  };
}

export const groupCommands: Commands = {
  listSecurityGroups(world, request) {
    const matches = world
      .owned(world.groups, request)
      .filter(({ name }) => sameName(name, request.text('securitygroupname') ?? name))
      .map((group) => shown(world, group));
    return world.page(request, 'securitygroup', matches);
  },

  createSecurityGroup(world, request) {
    const [account, name] = [world.accountOf(request), request.required('name')];
    if (groupNamed(world, account, name)) {
      throw badParameter(`Unable to create security group, a group with name ${name} already exists.`);
    }
    return { securitygroup: shown(world, addGroup(world, account, name, request.text('description'))) };
  },

  deleteSecurityGroup(world, request) {
    const group = request.entity('id', world.groups.values());
    if (group.name === 'default') throw badParameter('The network group default is reserved');
    // A group's own rules count too.
    if (world.groups.values().some(({ rules }) => rules.some(({ peerId }) => peerId === group.id))) {
      throw new ApiError(536, 'Cannot delete group when there are security rules that allow this group');
    }
    if (memberIds(world, group).length > 0) {
      throw new ApiError(536, "Cannot delete group when it's in use by virtual machines");
    }
    world.groups.delete(group.id);
    return { success: 'true' };
  },

  authorizeSecurityGroupIngress: authorize('Ingress'),
  authorizeSecurityGroupEgress: authorize('Egress'),
  revokeSecurityGroupIngress: revoke('Ingress'),
  revokeSecurityGroupEgress: revoke('Egress'),
};
