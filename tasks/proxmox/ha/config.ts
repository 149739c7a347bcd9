// What Proxmox's HA manager has been told. Version 9 has rules, and version 8 has groups in their place.

import * as z from 'zod';
import type { ProxmoxReader, Rights } from '../../../lib/clients/proxmox/index.ts';
import {
  apiPath,
  listGuests,
  looseFlag,
  looseNumber,
  looseText,
  version,
  wordList,
} from '../../../lib/clients/proxmox/index.ts';
import { parseComment } from '../../../lib/sdk/index.ts';
import { onlineNodes } from '../vm/observe/list.ts';

export const TO_CHANGE_HA: Rights[] = [['/', 'Sys.Console']];

export const haResourceOf = (name: string): string => `HA resource ${name}`;
export const sidOf = (vmid: number): string => `vm:${vmid}`;
export const haResourcePath = (vmid: number): string => apiPath`/cluster/ha/resources/${sidOf(vmid)}`;

const idIn = (sid: string): number => Number(sid.split(':')[1]);
const comment = looseText.default('').transform(parseComment);
const priorities = wordList.transform(
  (entries) => new Map(entries.map((entry) => [entry.split(':')[0] ?? '', Number(entry.split(':')[1] ?? 0)])),
);

const resource = z
  .object({
    sid: z.string(),
    state: z
      .string()
      .default('started')
      .transform((state) => (state === 'enabled' ? 'started' : state)),
    group: looseText.optional(),
    max_restart: looseNumber.default(1),
    max_relocate: looseNumber.default(1),
    comment,
  })
  .transform(({ sid, ...rest }) => ({ vmid: idIn(sid), ...rest }));

const rule = z.object({
  rule: looseText,
  type: z.string(),
  resources: wordList.transform((sids) => sids.map(idIn)),
  affinity: z.string().optional(),
  nodes: priorities,
  strict: looseFlag.default(false),
  disable: looseFlag.default(false),
  comment,
});

const group = z.object({ group: looseText, nodes: priorities, restricted: looseFlag.default(false), comment });

const [resourceList, ruleList, groupList] = [z.array(resource), z.array(rule), z.array(group)];

export type HaResource = z.output<typeof resource>;
export type HaGroup = z.output<typeof group>;

export const hasRules = async (pve: ProxmoxReader): Promise<boolean> => (await version(pve)).major >= 9;
export const listHaResources = (pve: ProxmoxReader): Promise<HaResource[]> =>
  pve.get('/cluster/ha/resources', resourceList);
export const listHaRules = (pve: ProxmoxReader): Promise<z.output<typeof ruleList>> =>
  pve.get('/cluster/ha/rules', ruleList);
export const listHaGroups = (pve: ProxmoxReader): Promise<HaGroup[]> => pve.get('/cluster/ha/groups', groupList);

/** The nodes that a VM stays on of its own accord: those of the highest priority that are up. */
export function favoured(nodes: ReadonlyMap<string, number>, online: ReadonlySet<string>): string[] {
  const up = [...nodes].filter(([node]) => online.has(node));
  const highest = Math.max(...up.map(([, priority]) => priority));
  return up.filter(([, priority]) => priority === highest).map(([node]) => node);
}

/** Why HA would not move a VM to this node, or would move it away again. */
export async function haObstacle(pve: ProxmoxReader, vmid: number, target: string): Promise<string | undefined> {
  const guests = await listGuests(pve);
  if ((guests.find((guest) => guest.vmid === vmid)?.hastate ?? 'ignored') === 'ignored') return undefined;
  const online = await onlineNodes(pve);
  const excludes = (nodes: ReadonlyMap<string, number>): boolean =>
    nodes.size > 0 && !favoured(nodes, online).includes(target);
  if (!(await hasRules(pve))) {
    const name = (await listHaResources(pve)).find((one) => one.vmid === vmid)?.group;
    const own = (await listHaGroups(pve)).find((one) => one.group === name);
    return own && excludes(own.nodes) ? `its HA group ${name} keeps it off ${target}` : undefined;
  }
  const isThere = (other: number): boolean => guests.some((guest) => guest.vmid === other && guest.node === target);
  const against = (await listHaRules(pve))
    .filter(({ resources, disable }) => !disable && resources.includes(vmid))
    .find(({ nodes, affinity, resources }) => excludes(nodes) || (affinity === 'negative' && resources.some(isThere)));
  return against && `the HA rule ${against.rule} keeps it off ${target}`;
}
