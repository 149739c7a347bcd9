// The datacenter's security groups and IP sets, and the rules that lean on them.

import * as z from 'zod';
import type { ProxmoxReader, ProxmoxWriter, Rights } from '../../../lib/clients/proxmox/index.ts';
import {
  apiPath,
  choices,
  entitledWriter,
  firewallPath,
  ifAnswered,
  listGuests,
  looseText,
  requirePrivileges,
} from '../../../lib/clients/proxmox/index.ts';
import type { Difference, MarkedComment, ReadContext, WriteContext } from '../../../lib/sdk/index.ts';
import { formatComment, IchorError, parseComment } from '../../../lib/sdk/index.ts';
import { mayBeMissing } from '../../shared/may-be-missing.ts';
import { listVms, onlineNodes } from '../vm/observe/list.ts';
import type { Rule } from './rules.ts';
import { LOCKOUT, readRules } from './rules.ts';

export const TO_CHANGE_FIREWALL: Rights[] = [['/', 'Sys.Modify']];

export const groupPath = (name: string): string => apiPath`/cluster/firewall/groups/${name}`;
export const ipsetPath = (name: string): string => apiPath`/cluster/firewall/ipset/${name}`;
export const groupResource = (name: string): string => `firewall group ${name}`;
export const ipsetResource = (name: string): string => `ipset ${name}`;
export const vmFirewallResource = (name: string): string => `firewall of ${name}`;

export type NamedList = MarkedComment & { name: string };

const comment = looseText.default('');
const groups = z.array(
  z
    .object({ group: looseText, comment })
    .transform((one): NamedList => ({ name: one.group, ...parseComment(one.comment) })),
);
const ipsets = z.array(
  z
    .object({ name: looseText, comment })
    .transform((one): NamedList => ({ name: one.name, ...parseComment(one.comment) })),
);

export const listFirewallGroups = (pve: ProxmoxReader): Promise<NamedList[]> =>
  pve.get('/cluster/firewall/groups', groups);
export const listIpsets = (pve: ProxmoxReader, path = '/cluster/firewall/ipset'): Promise<NamedList[]> =>
  pve.get(path, ipsets);

export interface Use {
  /** The id of the task that would keep these rules. */
  holder: string;
  rule: Rule;
}

/** Every rule that can be read, whoever wrote it. Proxmox itself lets a set or a group go from under them. */
async function allRules(pve: ProxmoxReader): Promise<Use[]> {
  await requirePrivileges(pve, '/vms', ['VM.Audit'], 'see whose rules use it');
  const vms = await listVms(pve);
  const containers = (await listGuests(pve)).filter(({ type }) => type === 'lxc');
  const lists = [
    ["the datacenter's firewall", '/cluster/firewall/rules'],
    ...[...(await onlineNodes(pve))].map((node) => [
      `the firewall of node ${node}`,
      apiPath`/nodes/${node}/firewall/rules`,
    ]),
    ...(await listFirewallGroups(pve)).map(({ name }) => [groupResource(name), groupPath(name)]),
    ...vms.map(({ vmid, name }) => [vmFirewallResource(name ?? `VM ${vmid}`), firewallPath(vmid, '/rules')]),
    ...containers.map(({ vmid }) => [
      vmFirewallResource(`container ${vmid}`),
      apiPath`/nodes/localhost/lxc/${vmid}/firewall/rules`,
    ]),
  ];
  const read = lists.map(async ([holder = '', path = '']) =>
    ((await ifAnswered(readRules(pve, path)))?.rules ?? []).map((rule) => ({ holder, rule })),
  );
  return (await Promise.all(read)).flat();
}

const ipsetsIn = ({ match }: Rule): string[] =>
  [match.source, match.dest].flatMap((one) => /^\+(?:dc\/)?([\w-]+)$/.exec(one ?? '')?.[1] ?? []);

export async function usesOfGroup(pve: ProxmoxReader, name: string): Promise<Use[]> {
  return (await allRules(pve)).filter(({ rule }) => rule.type === 'group' && rule.action === name);
}

export async function usesOfIpset(pve: ProxmoxReader, name: string): Promise<Use[]> {
  return (await allRules(pve)).filter(({ rule }) => ipsetsIn(rule).includes(name));
}

/** Those who will still use it when its turn to go comes. */
export function stayingHolders({ leaving }: ReadContext, uses: readonly Use[]): string[] {
  return uses
    .map(({ holder }) => holder)
    .filter((holder) => !leaving.has(holder) && !leaving.has(holder.replace('firewall of', 'vm')));
}

const macroList = z.array(z.object({ macro: looseText }));

/** Throws for a name in the rules that stands for nothing. Proxmox would take a missing group, and skip it. */
export async function checkReferences(pve: ProxmoxReader, rules: readonly Rule[], vmid?: number): Promise<void> {
  const require = (resource: string, name: string, known: readonly string[], task: string): void => {
    if (known.includes(name) || mayBeMissing(pve.ctx, resource)) return;
    throw new IchorError(`there is no ${resource}`, { hint: `${choices(name, known)} ${task}`.trim() });
  };
  const names = (lists: readonly NamedList[]): string[] => lists.map(({ name }) => name);
  for (const rule of rules) {
    const { type, action, match } = rule;
    if (type === 'group')
      require(groupResource(action), action, names(await listFirewallGroups(pve)), 'ensure-firewall-group makes one.');
    for (const name of ipsetsIn(rule)) {
      const own = vmid === undefined ? [] : await listIpsets(pve, firewallPath(vmid, '/ipset'));
      require(ipsetResource(name), name, names([...own, ...(await listIpsets(pve))]), 'ensure-ipset makes one.');
    }
    for (const alias of [match.source, match.dest].flatMap(
      (one) => /^(?:dc\/|guest\/)?([A-Za-z][\w-]+)$/.exec(one ?? '')?.[1] ?? [],
    )) {
      const paths = ['/cluster/firewall/aliases', ...(vmid === undefined ? [] : [firewallPath(vmid, '/aliases')])];
      const known = (await Promise.all(paths.map((path) => listIpsets(pve, path)))).flat();
      require(`alias ${alias}`, alias.toLowerCase(), names(known).map((name) =>
        name.toLowerCase(),
      ), 'An IP set is written +NAME.');
    }
    const macros =
      match.macro && (await pve.get('/cluster/firewall/macros', macroList)).map(({ macro }) => macro.toLowerCase());
    if (macros) require(`macro ${match.macro}`, match.macro?.toLowerCase() ?? '', macros, '');
  }
}

export const firewallWriter = (ctx: WriteContext): Promise<ProxmoxWriter> => entitledWriter(ctx, TO_CHANGE_FIREWALL);

/** The comment of a group or a set is changed by renaming it to its own name. */
export async function writeComment(
  kind: 'groups' | 'ipset',
  { name, ...comment }: NamedList,
  ctx: WriteContext,
): Promise<void> {
  const call = { [kind === 'groups' ? 'group' : 'name']: name, rename: name, comment: formatComment(comment) };
  await (await firewallWriter(ctx)).write('POST', `/cluster/firewall/${kind}`, call);
}

/** `holders` are the firewalls through which the changes may shut somebody out. */
export function atRiskThrough(changes: Difference[], holders: readonly string[]): Difference[] {
  if (holders.length === 0) return changes;
  return changes.map((change) => ({
    ...change,
    risk: 'restart',
    inPlace: true,
    note: `${LOCKOUT}, through ${holders.join(', ')}`,
  }));
}
