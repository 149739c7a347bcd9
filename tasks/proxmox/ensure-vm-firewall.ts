import * as z from 'zod';
import type { ProxmoxReader, ProxmoxWriter } from '../../lib/clients/proxmox/index.ts';
import {
  ifAnswered,
  looseNumber,
  proxmoxReader,
  proxmoxWriter,
  requirePrivileges,
  writeMemo,
} from '../../lib/clients/proxmox/index.ts';
import type { Difference, WriteContext } from '../../lib/sdk/index.ts';
import { compare, defineResource, flag, presence } from '../../lib/sdk/index.ts';
import { checkReferences, vmFirewallResource } from './firewall/datacenter.ts';
import type { GuestFirewall } from './firewall/guest.ts';
import {
  exactly,
  MARK_MEMO,
  OPTION_DEFAULTS,
  onlyOpens,
  readFirewall,
  readMark,
  writeFirewall,
  writeMark,
} from './firewall/guest.ts';
import { LOCKOUT, printRule, ruleDifferences, ruleList } from './firewall/rules.ts';
import { findNamed, requireNamed, vmNameParam } from './shared/named-vm.ts';
import { NIC_SLOT, parseNic, slotsOf } from './vm/model.ts';
import type { Listed } from './vm/observe/list.ts';
import { listVms } from './vm/observe/list.ts';
import { aclPath } from './vm/observe/preflight.ts';
import { readConfig } from './vm/observe/read.ts';
import { shown } from './vm/plan/edit.ts';
import type { Properties } from './vm/properties.ts';
import { patched, sameValue, wireProperties } from './vm/properties.ts';
import { runState } from './vm/run-state.ts';

const policy = z.enum(['ACCEPT', 'DROP', 'REJECT']).optional();

const params = z.strictObject({
  name: vmNameParam,
  enable: flag.default(true).describe('Whether the firewall is on.'),
  policy_in: policy.describe("For packets to the VM that no rule matches. Proxmox's default is DROP."),
  policy_out: policy.describe("For those from it. Proxmox's default is ACCEPT."),
  dhcp: flag.optional().describe('Lets DHCP through.'),
  ndp: flag.optional().describe("Lets IPv6's neighbour discovery through."),
  radv: flag.optional().describe('Lets the VM advertise itself as a router.'),
  macfilter: flag.optional().describe('Drops what the VM sends from another MAC.'),
  ipfilter: flag.optional().describe('Drops what it sends from an address outside its `ipfilter-net*` sets.'),
  rules: ruleList.optional().describe('All its rules. The first that matches decides.'),
  state: presence,
});

type Params = z.output<typeof params>;

/** Whether a stricter firewall could shut out somebody who is let in now. */
type IsInUse = boolean;

function optionsOf({ name: _name, rules: _rules, state: _state, ...options }: Params): Properties {
  return patched({}, wireProperties(options));
}

function differences(wanted: Params, found: Pick<GuestFirewall, 'options' | 'rules'>, isInUse: IsInUse): Difference[] {
  const options = optionsOf(wanted);
  const changes = [
    ...Object.entries(options).flatMap(([key, to]) =>
      compare(key, shown('firewall', found.options[key] ?? OPTION_DEFAULTS[key]), shown('firewall', to)),
    ),
    ...(wanted.rules ? ruleDifferences(found.rules, wanted.rules) : []),
  ];
  if (!isInUse || onlyOpens(found, options, wanted.rules ?? found.rules)) return changes;
  return changes.map((change) => ({ ...change, risk: 'restart', machine: wanted.name, inPlace: true, note: LOCKOUT }));
}

const datacenterOptions = z.object({ enable: looseNumber.default(0) });

/** A VM's firewall does nothing without two more switches. */
async function warnIfIdle(pve: ProxmoxReader, name: string, vm: Listed | undefined): Promise<void> {
  const { ctx } = pve;
  if ((await ifAnswered(pve.get('/cluster/firewall/options', datacenterOptions)))?.enable === 0) {
    ctx.warn(
      "The datacenter's firewall is off, so no VM's filters anything. Turn it on under Datacenter > Firewall > Options.",
    );
  }
  if (!vm || vm.offline || ctx.planned.has(`restart of ${name}`) || (await isBehindFirewall(pve, vm))) return;
  ctx.warn(`No NIC of ${name} has "firewall: true", so its firewall filters nothing.`);
}

async function isBehindFirewall(pve: ProxmoxReader, vm: Listed): Promise<boolean> {
  const { config } = await readConfig(pve, vm);
  return slotsOf(config, NIC_SLOT).some((slot) => sameValue(parseNic(config[slot] ?? '').firewall, '1'));
}

async function converge(wanted: Params, vmid: number, ctx: WriteContext): Promise<void> {
  await writeFirewall(await proxmoxWriter(ctx), vmid, optionsOf(wanted), wanted.rules);
}

async function takeAway(pve: ProxmoxWriter, vmid: number): Promise<void> {
  await writeFirewall(pve, vmid, exactly(), []);
  await writeMemo(pve, vmid, MARK_MEMO);
}

export default defineResource<Params, GuestFirewall, IsInUse>({
  name: 'ensure-vm-firewall',
  summary: "A VM's firewall in Proxmox, with these options and exactly these rules.",
  description:
    'On a VM that was running before this run, a change that could let less through needs `--allow restart`, though ' +
    'nothing restarts. A node of a cluster is then checked from outside, and the change is undone if it no longer answers. ' +
    "The NIC needs `firewall: true`, and the datacenter's firewall must be on.",
  example: `- ensure-vm-firewall:
    name: db
    policy_in: DROP
    rules:
      - { proto: tcp, dport: 5432, source: 192.0.2.0/24 }
      - { macro: SSH, source: +admins }`,
  returns: { name: "The VM's name." },
  params,
  defaultsFrom: { name: 'inventory_hostname' },
  label: ({ name }) => vmFirewallResource(name),
  partOf: ({ name }) => `vm ${name}`,

  async all(ctx) {
    const [pve, { mark: ours }] = await Promise.all([proxmoxReader(ctx), ctx.cluster()]);
    const vms = (await listVms(pve)).filter(({ tags, name }) => name !== undefined && tags.includes(ours));
    return Promise.all(
      vms.map(async ({ vmid, name = '' }) => ({ name, vmid, mark: await readMark(pve, vmid), options: {}, rules: [] })),
    );
  },
  async find({ name }, ctx) {
    const pve = await proxmoxReader(ctx);
    const vm = await findNamed(pve, name);
    return vm && readFirewall(pve, name, vm.vmid);
  },
  async related({ name, rules = [], enable }, found, ctx) {
    const pve = await proxmoxReader(ctx);
    const vm = await findNamed(pve, name);
    if (ruleDifferences(found?.rules ?? [], rules).length > 0) await checkReferences(pve, rules, vm?.vmid);
    if (enable) await warnIfIdle(pve, name, vm);
    return vm?.status === 'running' && !vm.offline && !(await runState(pve)).made.has(vm.vmid);
  },
  async permit({ name }, ctx) {
    const pve = await proxmoxReader(ctx);
    await requirePrivileges(
      pve,
      aclPath((await findNamed(pve, name))?.vmid),
      ['VM.Config.Network'],
      'change its firewall',
    );
  },

  mark: {
    read: ({ mark }) => mark,
    write: async (_wanted, { item, mark }, ctx) => writeMark(await proxmoxWriter(ctx), item.vmid, mark),
  },
  differences,
  hangsTogether: true,
  planCreation(wanted, isInUse) {
    const [first] = differences(wanted, { options: {}, rules: [] }, isInUse);
    const to = { ...optionsOf(wanted), rules: wanted.rules?.map(printRule) ?? [] };
    return [
      {
        action: 'create',
        to,
        risk: 'safe',
        ...(first?.machine && { risk: first.risk, machine: first.machine, inPlace: true, note: LOCKOUT }),
      },
    ];
  },

  async create(wanted, { mark }, ctx) {
    const pve = await proxmoxWriter(ctx);
    const { vmid } = await requireNamed(pve, wanted.name);
    await writeMark(pve, vmid, mark);
    await converge(wanted, vmid, ctx);
  },
  update: (wanted, { item }, ctx) => converge(wanted, item.vmid, ctx),
  async undo({ name }, before, ctx) {
    const pve = await proxmoxWriter(ctx);
    const { vmid } = await requireNamed(pve, name);
    await (before ? writeFirewall(pve, vmid, exactly(before.options), before.rules) : takeAway(pve, vmid));
  },
  delete: async (_wanted, { item }, ctx) => takeAway(await proxmoxWriter(ctx), item.vmid),
});
