import * as z from 'zod';
import type { ProxmoxReader } from '../../lib/clients/proxmox/index.ts';
import {
  entitledWriter,
  ifAnswered,
  listNodes,
  proxmoxReader,
  requireEntitled,
  requireNodes,
} from '../../lib/clients/proxmox/index.ts';
import type { Difference, WriteContext } from '../../lib/sdk/index.ts';
import {
  compare,
  compareSets,
  defineResource,
  flag,
  IchorError,
  NotYet,
  numeric,
  oneOrMany,
  presence,
} from '../../lib/sdk/index.ts';
import { mayBeMissing } from '../shared/may-be-missing.ts';
import { configName, line } from './access/params.ts';
import { favoured, haResourceOf, hasRules, listHaResources, TO_CHANGE_HA } from './ha/config.ts';
import type { HaRule } from './ha/rules.ts';
import { printNodes, ruleStore } from './ha/rules.ts';
import { auditingReader, mayAudit } from './shared/auditing.ts';
import { findNamed, namesOf, requireNamed } from './shared/named-vm.ts';
import type { Listed } from './vm/observe/list.ts';
import { onlineNodes } from './vm/observe/list.ts';
import { nodeName, vmName } from './vm/params/vm.ts';

const params = z.strictObject({
  name: configName.describe('The name of the rule.'),
  vms: oneOrMany(vmName).default([]).describe('The VMs, each of which must be under HA.'),
  keep: z
    .enum(['apart', 'together'])
    .optional()
    .describe('Keeps them on different nodes, or on one. `together` needs Proxmox VE 9.'),
  nodes: z
    .union([
      z.record(nodeName, numeric(z.int().min(0).max(1000))),
      oneOrMany(nodeName).transform((names) => Object.fromEntries(names.map((name) => [name, 0]))),
    ])
    .optional()
    .describe(
      'In place of `keep`: the nodes that they belong on, as a list or each with a priority. The highest wins.',
    ),
  strict: flag.default(false).describe('With `nodes`: they run on no other, even if none of these is up.'),
  comment: line.optional().describe('A comment. The ownership mark is added to it.'),
  state: presence,
});

type Params = z.output<typeof params>;

interface Related {
  /** The names of the VMs that it has now. */
  members: string[];
  /** Those that HA would move to make it true. */
  misplaced: string[];
}

const nodesOf = ({ nodes = {} }: Params): Map<string, number> => new Map(Object.entries(nodes));

async function refuseImpossible(pve: ProxmoxReader, wanted: Params): Promise<void> {
  const { name, vms, keep, nodes } = wanted;
  const refuse = (why: string, hint: string): never => {
    throw new IchorError(`the HA rule ${name} ${why}`, { hint });
  };
  if (Boolean(keep) === Boolean(nodes)) refuse('needs either keep or nodes', 'Give one of the two.');
  if (new Set(vms).size < (keep ? 2 : 1)) refuse('has too few VMs', `Give it ${keep ? 'two' : 'one'} or more.`);
  const known = await listNodes(pve);
  await requireNodes(pve, [...nodesOf(wanted).keys()]);
  if (keep === 'apart' && vms.length > known.length)
    refuse(`cannot keep ${vms.length} VMs apart on ${known.length} nodes`, 'Give it fewer VMs.');
  if (keep === 'together' && !(await hasRules(pve)))
    refuse('cannot keep VMs together on Proxmox VE 8', 'Give them one node under nodes.');
}

/** The VMs that exist. Throws for one that is not under HA, or that another rule gives its nodes. */
async function membersOf(pve: ProxmoxReader, { name: own, vms, nodes }: Params): Promise<Listed[]> {
  const [resources, rules] = await Promise.all([listHaResources(pve), (await ruleStore(pve)).list(pve)]);
  const rivals = (await hasRules(pve)) ? rules.filter((rule) => nodes && !rule.keep && rule.holds) : rules;
  const found: Listed[] = [];
  for (const name of new Set(vms)) {
    const vm = await findNamed(pve, name);
    if (!resources.some(({ vmid }) => vmid === vm?.vmid) && !mayBeMissing(pve.ctx, haResourceOf(name))) {
      throw new (pve.ctx.planned.has(haResourceOf(name)) ? NotYet : IchorError)(`${name} is not under HA`, {
        hint: 'Put ensure-ha-resource first.',
      });
    }
    const rival = rivals.find((rule) => rule.name !== own && rule.vmids.includes(vm?.vmid ?? 0));
    if (rival)
      throw new IchorError(`the HA rule ${rival.name} already gives ${name} its nodes`, {
        hint: 'A VM can have only one such rule.',
      });
    if (vm) found.push(vm);
  }
  return found;
}

async function misplacedAmong(pve: ProxmoxReader, wanted: Params, all: readonly Listed[]): Promise<string[]> {
  const best = favoured(nodesOf(wanted), await onlineNodes(pve));
  // One that an earlier task of a dry run moves is taken to go where it should.
  const vms = all.filter(({ name }) => !(pve.ctx.check && pve.ctx.planned.has(`move of ${name}`)));
  const isAmiss = (vm: Listed, index: number): boolean => {
    if (wanted.keep === 'apart') return vms.slice(0, index).some(({ node }) => node === vm.node);
    return wanted.keep ? vm.node !== vms[0]?.node : !best.includes(vm.node);
  };
  return vms.filter(isAmiss).map(({ name = '' }) => name);
}

function withRisk(changes: Difference[], { misplaced }: Related): Difference[] {
  if (misplaced.length === 0) return changes;
  return changes.map((change) => ({
    ...change,
    risk: 'restart',
    note: `HA will move ${misplaced.join(', ')}, with no drain`,
  }));
}

async function write(wanted: Params, mark: string, before: HaRule | undefined, ctx: WriteContext): Promise<void> {
  const pve = await entitledWriter(ctx, TO_CHANGE_HA);
  const vmids = await Promise.all([...new Set(wanted.vms)].map(async (name) => (await requireNamed(pve, name)).vmid));
  const { name, keep, strict, comment: text = before?.text ?? '' } = wanted;
  await (await ruleStore(pve)).write(
    pve,
    { name, keep, strict, vmids, nodes: nodesOf(wanted), holds: true, text, mark },
    before,
  );
}

export default defineResource<Params, HaRule, Related>({
  name: 'ensure-ha-rule',
  summary: 'A rule on where VMs under HA run: apart, together, or on some nodes.',
  description:
    'Proxmox VE 8 has groups in place of rules. There a rule with `nodes` is one group, and `keep: apart` gives each VM a ' +
    'group without the nodes of the others. A rule that would have HA move a VM needs `--allow restart`. Changing it takes ' +
    'Sys.Console on `/`, or an admin login.',
  example: `- ensure-ha-rule:
    name: databases
    vms: [db-1, db-2]
    keep: apart`,
  returns: { name: 'The name of the rule.' },
  params,
  label: ({ name }) => `HA rule ${name}`,
  // It holds nothing, and its VMs stay where they are.
  removalRisk: 'safe',

  async all(ctx) {
    const pve = await proxmoxReader(ctx);
    return (await mayAudit(pve)) ? ((await ifAnswered((await ruleStore(pve)).list(pve))) ?? []) : [];
  },
  async find({ name }, ctx) {
    const pve = await auditingReader(ctx, 'the HA rules');
    return (await (await ruleStore(pve)).list(pve)).find((rule) => rule.name === name);
  },
  async related(wanted, rule, ctx) {
    const pve = await proxmoxReader(ctx);
    await refuseImpossible(pve, wanted);
    const misplaced = await misplacedAmong(pve, wanted, await membersOf(pve, wanted));
    if (wanted.keep && misplaced.length > 0 && !(await hasRules(pve))) {
      throw new IchorError(`${misplaced.join(', ')} shares a node with another VM of the HA rule ${wanted.name}`, {
        hint: 'Proxmox VE 8 can only keep VMs apart that are so. Migrate it first.',
      });
    }
    return { members: await namesOf(pve, rule?.vmids ?? []), misplaced };
  },
  permit: (_params, ctx) => requireEntitled(ctx, TO_CHANGE_HA, 'change an HA rule'),

  mark: {
    read: ({ mark }) => mark,
    async write(_params, { item, mark }, ctx) {
      const pve = await entitledWriter(ctx, TO_CHANGE_HA);
      await (await ruleStore(pve)).write(pve, { ...item, mark }, item);
    },
  },
  differences: (wanted, rule, related) => [
    { field: 'kind', from: rule.keep ? 'keep' : 'nodes', to: wanted.keep ? 'keep' : 'nodes', risk: 'fixed' },
    { field: 'comment', from: rule.text, to: wanted.comment },
    ...withRisk(
      [
        ...compareSets('vms', related.members, wanted.vms),
        ...compare('keep', rule.keep, wanted.keep),
        ...compare('nodes', printNodes(rule.nodes), printNodes(nodesOf(wanted))),
        ...compare('strict', rule.strict, wanted.strict && !wanted.keep),
        ...compare('in force', rule.holds, true),
      ],
      related,
    ),
  ],
  planCreation: ({ vms, keep, nodes }, related) =>
    withRisk([{ action: 'create', risk: 'safe', to: keep ? { vms, keep } : { vms, nodes } }], related),
  hangsTogether: true,

  create: (wanted, { mark }, ctx) => write(wanted, mark, undefined, ctx),
  update: (wanted, { mark, item }, ctx) => write(wanted, mark, item, ctx),
  async delete(_params, { item }, ctx) {
    const pve = await entitledWriter(ctx, TO_CHANGE_HA);
    await (await ruleStore(pve)).remove(pve, item);
  },
});
