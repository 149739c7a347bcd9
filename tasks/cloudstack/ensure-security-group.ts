import * as z from 'zod';
import {
  type CloudStackReader,
  cloudstackReader,
  cloudstackWriter,
  createSecurityGroup,
  getCapabilities,
  listInstances,
  listSecurityGroups,
  type SecurityGroup,
  sameName,
} from '../../lib/clients/cloudstack/index.ts';
import {
  type Change,
  defineResource,
  formatComment,
  IchorError,
  presence,
  UNKNOWN,
  type WriteContext,
} from '../../lib/sdk/index.ts';
import { compareRules, type Rule, ruleChanges, ruleField, ruleList } from '../shared/security-rules.ts';
import { authorize, revoke, type StoredRule, storedRules } from './group-rules.ts';
import { addMark, groupId, isLeaving, lingering, markOfGroup, plainName } from './ownership.ts';
import { requireNamed } from './references.ts';

const rules = ruleList
  .refine(
    (all) => all.every(({ icmpType, icmpCode }) => icmpType === undefined || icmpCode !== undefined),
    'CloudStack needs icmp_code beside icmp_type: ping is type 8, code 0',
  )
  .transform((all): Rule[] => all.map((rule) => ({ ...rule, group: rule.group?.toLowerCase() })));

const params = z.strictObject({
  name: plainName.describe("The group's name."),
  description: z.string().max(180).default('').describe('Read at creation only. The ownership mark is added to it.'),
  rules: rules.optional().describe('All its rules, in both directions: any other is removed. Unset leaves them alone.'),
  state: presence,
});
type Params = z.output<typeof params>;

function namesAsPeer(cloud: CloudStackReader, other: SecurityGroup, { id, name }: SecurityGroup): boolean {
  return other.id !== id && storedRules(cloud, other).some(({ group }) => group === name.toLowerCase());
}

async function usersOf(cloud: CloudStackReader, group: SecurityGroup): Promise<string[]> {
  const { ctx } = cloud;
  const [{ mark }, instances, groups, kept] = await Promise.all([
    ctx.cluster(),
    listInstances(cloud),
    listSecurityGroups(cloud),
    lingering(ctx),
  ]);
  const listed = instances.filter(({ securitygroup }) => securitygroup.some(({ id }) => id === group.id));
  const members = [...new Set([...group.virtualmachineids, ...listed.map(({ id }) => id)])].flatMap((id) => {
    const instance = instances.find((each) => each.id === id);
    if (!instance || kept.has(id)) return 'a destroyed instance until it is expunged';
    return isLeaving(ctx, instance, mark) ? [] : `instance ${instance.name}`;
  });
  const peers = groups.filter((other) => namesAsPeer(cloud, other, group)).map(({ name }) => groupId(name));
  return [...members, ...peers.filter((peer) => !ctx.leaving.has(peer))];
}

async function requireSupport(cloud: CloudStackReader): Promise<void> {
  if ((await getCapabilities(cloud)).securitygroupsenabled) return;
  throw new IchorError('this CloudStack has no zone with security groups', {
    hint: 'Its networks need firewall and port-forwarding rules instead, which ichor does not manage.',
  });
}

/** Adds and removes those rules whose changes have consent. */
async function writeRules(
  { rules = [] }: Params,
  { item, related: stored, changes }: { item: SecurityGroup; related: StoredRule[]; changes: readonly Change[] },
  ctx: WriteContext,
): Promise<void> {
  const cloud = await cloudstackWriter(ctx);
  const { missing, extra } = compareRules(rules, stored);
  const isApproved = (rule: Rule): boolean => changes.some(({ field }) => field === ruleField(rule));
  await authorize(cloud, item, missing.filter(isApproved));
  await revoke(cloud, extra.filter(isApproved));
}

function ruleDifferences({ name, rules }: Params, stored: StoredRule[]): Change[] {
  return rules ? ruleChanges(groupId(name), compareRules(rules, stored)) : [];
}

export default defineResource<Params, SecurityGroup, StoredRule[]>({
  name: 'cloudstack.ensure-security-group',
  summary: 'A CloudStack security group with exactly these rules.',
  description:
    'New rules are added before old ones are removed. A group with no egress rule lets all traffic out. One that ' +
    'ichor did not make is left alone until "--allow adopt". It is removed only when no instance or other group uses it.',
  example: `- cloudstack.ensure-security-group:
    name: lab
    rules:
      - { protocol: icmp, icmp_type: 8, icmp_code: 0, cidrs: 0.0.0.0/0 }
      - { ports: [22, 443], cidrs: [192.0.2.0/24] }
      - { protocol: any, groups: lab }
  register: group`,
  returns: {
    name: "Its name. Unknown until it is this cluster's, so that no instance joins someone else's group.",
    id: 'Its id.',
  },
  params,
  label: ({ name }) => groupId(name),

  async find({ name, state }, ctx) {
    const group = (await listSecurityGroups(await cloudstackReader(ctx))).find((each) => sameName(each.name, name));
    if (!group || !ctx.removing || !sameName(name, 'default')) return group;
    if (state === 'absent') throw new IchorError('CloudStack does not let the group "default" be removed');
    return undefined;
  },

  async all(ctx) {
    const [{ mark }, cloud] = await Promise.all([ctx.cluster(), cloudstackReader(ctx)]);
    const all = await listSecurityGroups(cloud);
    const ours = all.filter((group) => markOfGroup(group) === mark);
    // The last is removed first, and a peer must outlast the rules that name it.
    const mentions = (group: SecurityGroup): number => ours.filter((other) => namesAsPeer(cloud, other, group)).length;
    return all.toSorted((one, other) => mentions(other) - mentions(one));
  },

  async related({ name, rules = [] }, group, ctx) {
    const cloud = await cloudstackReader(ctx);
    if (!ctx.resultOnly) {
      if (!group) await requireSupport(cloud);
      const all = await listSecurityGroups(cloud);
      for (const { group: peer } of rules) {
        if (peer !== undefined && !sameName(peer, name)) await requireNamed(ctx, 'security group', peer, all);
      }
    }
    return group ? storedRules(cloud, group) : [];
  },

  mark: {
    read: markOfGroup,
    write: async (_wanted, { item, mark }, ctx) => addMark(await cloudstackWriter(ctx), 'SecurityGroup', item, mark),
  },

  differences: (wanted, _group, stored) => ruleDifferences(wanted, stored),
  planCreation: (wanted) => [{ action: 'create', risk: 'safe' }, ...ruleDifferences(wanted, [])],

  async create(wanted, work, ctx) {
    const description = formatComment({ text: wanted.description, mark: work.mark });
    const item = await createSecurityGroup(await cloudstackWriter(ctx), wanted.name, description);
    await writeRules(wanted, { ...work, item }, ctx);
  },

  update: writeRules,
  usedBy: async (_wanted, group, ctx) => usersOf(await cloudstackReader(ctx), group),

  async delete({ name }, { item: group }, ctx) {
    const cloud = await cloudstackWriter(ctx);
    // CloudStack keeps a group that any rule names, even its own.
    const betweenMembers = storedRules(cloud, group).filter((rule) => rule.group === name.toLowerCase());
    await revoke(cloud, betweenMembers);
    await cloud.write('deleteSecurityGroup', { id: group.id });
  },

  result(_wanted, { item: group }, unapplied) {
    const isForeign = unapplied.some(({ risk }) => risk === 'adopt');
    const id = group?.id ?? (unapplied.length > 0 ? UNKNOWN : null);
    return isForeign ? { name: UNKNOWN, id: UNKNOWN } : { id };
  },
});
