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
  defineTask,
  formatComment,
  IchorError,
  mustStay,
  planAdoption,
  presence,
  UNKNOWN,
} from '../../lib/sdk/index.ts';
import { foresee } from '../shared/foreseen.ts';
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

interface Actual {
  mark: string;
  /** Unset if there is no such group, or none to remove. */
  group?: SecurityGroup;
  stored: StoredRule[];
}

function namesAsPeer(cloud: CloudStackReader, other: SecurityGroup, { id, name }: SecurityGroup): boolean {
  return other.id !== id && storedRules(cloud, other).some(({ group }) => group === name.toLowerCase());
}

async function usersOf(cloud: CloudStackReader, group: SecurityGroup, mark: string): Promise<string[]> {
  const { ctx } = cloud;
  const [instances, groups, kept] = await Promise.all([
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

async function mayRemove(
  cloud: CloudStackReader,
  group: SecurityGroup,
  { state }: Params,
  mark: string,
): Promise<boolean> {
  if (state === 'present' && markOfGroup(group) !== mark) return false;
  if (!sameName(group.name, 'default')) {
    return !mustStay(cloud.ctx, groupId(group.name), state, await usersOf(cloud, group, mark));
  }
  if (state === 'absent') throw new IchorError('CloudStack does not let the group "default" be removed');
  return false;
}

async function requireSupport(cloud: CloudStackReader): Promise<void> {
  if ((await getCapabilities(cloud)).securitygroupsenabled) return;
  throw new IchorError('this CloudStack has no zone with security groups', {
    hint: 'Its networks need firewall and port-forwarding rules instead, which ichor does not manage.',
  });
}

function adoption({ mark, group }: Actual): Change[] {
  return group ? planAdoption(groupId(group.name), { mark: markOfGroup(group) }, mark) : [];
}

export default defineTask<Params, Actual>({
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
  id: ({ name }) => groupId(name),

  async observe(wanted, ctx) {
    const { name, rules = [] } = wanted;
    const [{ mark }, cloud] = await Promise.all([ctx.cluster(), cloudstackReader(ctx)]);
    const all = await listSecurityGroups(cloud);
    const group = all.find((each) => sameName(each.name, name));
    const actual = { mark, group, stored: group ? storedRules(cloud, group) : [] };
    if (ctx.removing) return group && (await mayRemove(cloud, group, wanted, mark)) ? actual : { mark, stored: [] };
    if (ctx.resultOnly) return actual;

    if (!group) await Promise.all([requireSupport(cloud), foresee(ctx, groupId(name), groupId(name))]);
    for (const { group: peer } of rules) {
      if (peer !== undefined && !sameName(peer, name)) await requireNamed(ctx, 'security group', peer, all);
    }
    return actual;
  },

  plan({ name, rules }, actual) {
    const resource = groupId(name);
    const first: Change[] = actual.group ? adoption(actual) : [{ action: 'create', resource, risk: 'safe' }];
    return [...first, ...(rules ? ruleChanges(resource, compareRules(rules, actual.stored)) : [])];
  },

  async apply({ name, description, rules = [] }, { actual, changes }, ctx) {
    const { mark, stored } = actual;
    const cloud = await cloudstackWriter(ctx);
    const group = actual.group ?? (await createSecurityGroup(cloud, name, formatComment({ text: description, mark })));
    if (markOfGroup(group) !== mark) await addMark(cloud, 'SecurityGroup', group, mark);
    const { missing, extra } = compareRules(rules, stored);
    const isApproved = (rule: Rule): boolean => changes.some(({ field }) => field === ruleField(rule));
    await authorize(cloud, group, missing.filter(isApproved));
    await revoke(cloud, extra.filter(isApproved));
  },

  planRemoval: ({ name }, actual) =>
    actual.group ? [...adoption(actual), { action: 'delete', resource: groupId(name), risk: 'destroy' }] : [],

  async remove({ name }, { actual: { mark, group, stored }, changes }, ctx) {
    if (!group) return;
    const cloud = await cloudstackWriter(ctx);
    // Consent to adopt is not consent to delete.
    if (!changes.some(({ action }) => action === 'delete')) return addMark(cloud, 'SecurityGroup', group, mark);
    // CloudStack keeps a group that any rule names, even its own.
    const betweenMembers = stored.filter((rule) => rule.group === name.toLowerCase());
    await revoke(cloud, betweenMembers);
    await cloud.write('deleteSecurityGroup', { id: group.id });
  },

  async list(ctx) {
    const [{ mark }, cloud] = await Promise.all([ctx.cluster(), cloudstackReader(ctx)]);
    const ours = (await listSecurityGroups(cloud)).filter((group) => markOfGroup(group) === mark);
    // The last is removed first, and a peer must outlast the rules that name it.
    const mentions = (group: SecurityGroup): number => ours.filter((other) => namesAsPeer(cloud, other, group)).length;
    return ours.sort((one, other) => mentions(other) - mentions(one)).map(({ name }) => ({ name }));
  },

  result(wanted, { group }, unapplied) {
    const isForeign = unapplied.some(({ risk }) => risk === 'adopt');
    const id = group?.id ?? (unapplied.length > 0 ? UNKNOWN : null);
    return isForeign ? { name: UNKNOWN, id: UNKNOWN } : { name: wanted.name, id };
  },
});
