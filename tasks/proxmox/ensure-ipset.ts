import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import type { ProxmoxWriter } from '../../lib/clients/proxmox/index.ts';
import { apiPath, looseFlag, proxmoxReader, requireEntitled } from '../../lib/clients/proxmox/index.ts';
import { compareSets, defineResource, formatComment, oneOrMany, presence } from '../../lib/sdk/index.ts';
import { line } from './access/params.ts';
import type { NamedList } from './firewall/datacenter.ts';
import {
  atRiskThrough,
  firewallWriter,
  ipsetPath,
  ipsetResource,
  listIpsets,
  stayingHolders,
  TO_CHANGE_FIREWALL,
  usesOfIpset,
  writeComment,
} from './firewall/datacenter.ts';
import { isNetwork, listName } from './firewall/rules.ts';
import { auditingReader } from './shared/auditing.ts';

/** As Proxmox keeps it, with `!` before one that is excepted. */
function tidied(entry: string): string {
  const [, not = '', address = '', prefix = ''] = /^(!?)([^/]*)(\/\d+)?$/.exec(entry) ?? [];
  if (!isIP(address)) return entry;
  return `${not}${ipaddr.parse(address)}${prefix === (address.includes(':') ? '/128' : '/32') ? '' : prefix}`;
}

const entry = z
  .string()
  .refine(
    (text) => isNetwork(text.replace(/^!/, '')) && !text.endsWith('/0'),
    'must be an address, or a network such as 192.0.2.0/24 that is not /0',
  )
  .transform(tidied);

const params = z.strictObject({
  name: listName(64).describe('The name of the set. Rules name it as `+NAME`.'),
  addresses: oneOrMany(entry)
    .optional()
    .describe('All its addresses and networks. One that begins with `!` is excepted.'),
  comment: line.optional().describe('A comment. The ownership mark is added to it.'),
  state: presence,
});

type Params = z.output<typeof params>;
/** Each entry as a playbook would write it, with its address as Proxmox spells it. */
type Ipset = NamedList & { entries?: Map<string, string> };

const entryList = z
  .array(z.object({ cidr: z.string(), nomatch: looseFlag.default(false) }))
  .transform((all) => new Map(all.map(({ cidr, nomatch }) => [tidied(`${nomatch ? '!' : ''}${cidr}`), cidr])));

/** What comes is added before what goes is taken out, so that an address under both is never missing. */
async function writeEntries(pve: ProxmoxWriter, name: string, wanted: readonly string[]): Promise<void> {
  const present = await pve.get(ipsetPath(name), entryList);
  const pathOf = (cidr: string): string => ipsetPath(name) + apiPath`/${cidr}`;
  const opposite = (one: string): string => (one.startsWith('!') ? one.slice(1) : `!${one}`);
  for (const one of new Set(wanted.filter((text) => !present.has(text)))) {
    const [flipped, nomatch] = [present.get(opposite(one)), one.startsWith('!')];
    if (flipped) await pve.write('PUT', pathOf(flipped), { nomatch });
    else await pve.write('POST', ipsetPath(name), { cidr: one.replace(/^!/, ''), nomatch: nomatch || undefined });
  }
  for (const [one, cidr] of present)
    if (!wanted.includes(one) && !wanted.includes(opposite(one))) await pve.write('DELETE', pathOf(cidr));
}

export default defineResource<Params, Ipset, string[]>({
  name: 'ensure-ipset',
  summary: "An IP set of the datacenter's firewall, with exactly these addresses.",
  description:
    'A change needs `--allow restart` if it takes an address from a set that a rule accepts, or adds one to a set that a ' +
    'rule drops. A set that a rule names is not removed. Changing it takes Sys.Modify on `/`, or an admin login.',
  example: `- ensure-ipset:
    name: admins
    addresses: [192.0.2.0/28, 198.51.100.7]`,
  returns: { name: 'The name of the set.' },
  params,
  label: ({ name }) => ipsetResource(name),

  all: async (ctx) => listIpsets(await auditingReader(ctx, 'the IP sets')),
  async find({ name }, ctx) {
    const pve = await auditingReader(ctx, 'the IP sets');
    const set = (await listIpsets(pve)).find((one) => one.name === name);
    return set && { ...set, entries: await pve.get(ipsetPath(name), entryList) };
  },
  async related({ name, addresses }, set, ctx) {
    const present = [...(set?.entries?.keys() ?? [])];
    const [added, dropped] = [
      addresses?.filter((one) => !present.includes(one)) ?? [],
      present.filter((one) => addresses?.includes(one) === false),
    ];
    const has = (entries: string[], excepted: boolean): boolean =>
      entries.some((one) => one.startsWith('!') === excepted);
    const [grows, shrinks] = [has(added, false) || has(dropped, true), has(added, true) || has(dropped, false)];
    const uses = grows || shrinks ? await usesOfIpset(await proxmoxReader(ctx), name) : [];
    const reached = uses
      .filter(({ rule }) => rule.enable && (rule.action === 'ACCEPT' ? shrinks : grows))
      .map(({ holder }) => holder);
    // Proxmox lets this set reach its own interface, with no rule.
    return [...new Set(reached), ...(name === 'management' && shrinks ? ["Proxmox's own interface"] : [])];
  },
  permit: (_params, ctx) => requireEntitled(ctx, TO_CHANGE_FIREWALL, 'change an IP set'),

  mark: {
    read: ({ mark }) => mark,
    write: (_params, { item, mark }, ctx) => writeComment('ipset', { ...item, mark }, ctx),
  },
  differences: ({ addresses, comment }, set, holders) => [
    { field: 'comment', from: set.text, to: comment },
    ...atRiskThrough(compareSets('addresses', [...(set.entries?.keys() ?? [])], addresses), holders),
  ],
  planCreation: ({ addresses = [] }, holders) =>
    atRiskThrough([{ action: 'create', risk: 'safe', to: { addresses } }], holders),

  async create({ name, addresses = [], comment: text = '' }, { mark }, ctx) {
    const pve = await firewallWriter(ctx);
    await pve.write('POST', '/cluster/firewall/ipset', { name, comment: formatComment({ text, mark }) });
    await writeEntries(pve, name, addresses);
  },
  async update({ name, addresses = [], comment: text = '' }, { mark, changes }, ctx) {
    if (changes.some(({ field }) => field === 'comment')) await writeComment('ipset', { name, text, mark }, ctx);
    if (changes.some(({ field }) => field === 'addresses'))
      await writeEntries(await firewallWriter(ctx), name, addresses);
  },
  usedBy: async ({ name }, _set, ctx) => stayingHolders(ctx, await usesOfIpset(await proxmoxReader(ctx), name)),
  delete: async ({ name }, _work, ctx) => (await firewallWriter(ctx)).write('DELETE', ipsetPath(name), { force: true }),
});
