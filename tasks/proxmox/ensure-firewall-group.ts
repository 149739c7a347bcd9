import * as z from 'zod';
import { proxmoxReader, requireEntitled } from '../../lib/clients/proxmox/index.ts';
import { defineResource, formatComment, presence } from '../../lib/sdk/index.ts';
import { line } from './access/params.ts';
import type { NamedList } from './firewall/datacenter.ts';
import {
  atRiskThrough,
  checkReferences,
  firewallWriter,
  groupPath,
  groupResource,
  listFirewallGroups,
  stayingHolders,
  TO_CHANGE_FIREWALL,
  usesOfGroup,
  writeComment,
} from './firewall/datacenter.ts';
import type { Rule } from './firewall/rules.ts';
import {
  listName,
  onlyAdmitsMore,
  printRule,
  readRules,
  ruleDifferences,
  ruleList,
  writeRules,
} from './firewall/rules.ts';
import { auditingReader } from './shared/auditing.ts';

const params = z.strictObject({
  name: listName(18).describe('The name of the group.'),
  rules: ruleList
    .refine(
      (rules) => rules.every(({ type, match }) => type !== 'group' && !match.iface),
      'a rule of a group names neither a group nor an iface',
    )
    .optional()
    .describe('All its rules, in order, as for `ensure-vm-firewall`.'),
  comment: line.optional().describe('A comment. The ownership mark is added to it.'),
  state: presence,
});

type Params = z.output<typeof params>;
type Group = NamedList & { rules?: Rule[] };

export default defineResource<Params, Group, string[]>({
  name: 'ensure-firewall-group',
  summary: "A security group of Proxmox's firewall, with exactly these rules.",
  description:
    'While any rule names the group, a change that could let less through needs `--allow restart`, and the group is not ' +
    'removed. Changing it takes Sys.Modify on `/`, or an admin login.',
  example: `- ensure-firewall-group:
    name: web
    rules:
      - { proto: tcp, dport: [80, 443] }`,
  returns: { name: 'The name of the group.' },
  params,
  label: ({ name }) => groupResource(name),

  all: async (ctx) => listFirewallGroups(await auditingReader(ctx, 'the security groups')),
  async find({ name }, ctx) {
    const pve = await auditingReader(ctx, 'the security groups');
    const group = (await listFirewallGroups(pve)).find((one) => one.name === name);
    return group && { ...group, rules: (await readRules(pve, groupPath(name))).rules };
  },
  async related({ name, rules }, group, ctx) {
    const pve = await proxmoxReader(ctx);
    if (!rules || ruleDifferences(group?.rules ?? [], rules).length === 0) return [];
    await checkReferences(pve, rules);
    if (onlyAdmitsMore(group?.rules ?? [], rules)) return [];
    return [...new Set((await usesOfGroup(pve, name)).map(({ holder }) => holder))];
  },
  permit: (_params, ctx) => requireEntitled(ctx, TO_CHANGE_FIREWALL, 'change a security group'),

  mark: {
    read: ({ mark }) => mark,
    write: (_params, { item, mark }, ctx) => writeComment('groups', { ...item, mark }, ctx),
  },
  differences: ({ rules, comment }, group, holders) => [
    { field: 'comment', from: group.text, to: comment },
    ...atRiskThrough(rules ? ruleDifferences(group.rules ?? [], rules) : [], holders),
  ],
  planCreation: ({ rules = [] }, holders) =>
    atRiskThrough([{ action: 'create', risk: 'safe', to: { rules: rules.map(printRule) } }], holders),

  async create({ name, rules = [], comment: text = '' }, { mark }, ctx) {
    const pve = await firewallWriter(ctx);
    await pve.write('POST', '/cluster/firewall/groups', { group: name, comment: formatComment({ text, mark }) });
    await writeRules(pve, groupPath(name), rules);
  },
  async update({ name, rules = [], comment: text = '' }, { mark, changes }, ctx) {
    if (changes.some(({ field }) => field === 'comment')) await writeComment('groups', { name, text, mark }, ctx);
    if (changes.some(({ field }) => field === 'rules'))
      await writeRules(await firewallWriter(ctx), groupPath(name), rules);
  },
  usedBy: async ({ name }, _group, ctx) => stayingHolders(ctx, await usesOfGroup(await proxmoxReader(ctx), name)),
  async delete({ name }, _work, ctx) {
    const pve = await firewallWriter(ctx);
    await writeRules(pve, groupPath(name), []);
    await pve.write('DELETE', groupPath(name));
  },
});
