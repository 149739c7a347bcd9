// A firewall's rules: as users write them, as Proxmox has them, and whether a new list could shut anybody out.

import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import type { ProxmoxReader, ProxmoxWriter } from '../../../lib/clients/proxmox/index.ts';
import { looseFlag, looseNumber, looseText } from '../../../lib/clients/proxmox/index.ts';
import type { Difference } from '../../../lib/sdk/index.ts';
import { compare, flag, IchorError, oneOrMany } from '../../../lib/sdk/index.ts';
import { withoutPrefix } from '../../shared/inventory.ts';
import { line } from '../access/params.ts';
import { NIC_SLOT } from '../vm/model.ts';
import type { Properties } from '../vm/properties.ts';
import { patched, wireProperties } from '../vm/properties.ts';

/** Proxmox finds these only by their names in lower case. */
export const listName = (most: number): z.ZodType<string> =>
  z
    .string()
    .max(most)
    .regex(/^[a-z][a-z\d_-]+$/, 'must be two or more lower-case letters, digits, "_" and "-", a letter first');

const REFERENCE = /^\+?((dc|guest|sdn)\/)?[A-Za-z][\w-]+$/;

/** An address, or a network with no host bits, which Proxmox refuses in one place and drops in another. */
export function isNetwork(text: string): boolean {
  if (!text.includes('/')) return isIP(text) !== 0;
  if (!ipaddr.isValidCIDR(text) || !isIP(withoutPrefix(text))) return false;
  const family = text.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4;
  return family.networkAddressFromCIDR(text).toString() === ipaddr.parse(withoutPrefix(text)).toString();
}

const joined = oneOrMany(z.union([z.string(), z.number()])).transform((all) => all.join(',').replaceAll(' ', ''));
const isAddress = (one: string): boolean =>
  isNetwork(one) || (one.split('-').length === 2 && one.split('-').every(isIP));
const addresses = joined.refine(
  (text) =>
    REFERENCE.test(text) ||
    (text.split(',').every(isAddress) && new Set(text.split(',').map((one) => one.includes(':'))).size === 1),
  'give addresses or networks of one family, such as 192.0.2.0/24, or one +ipset or alias',
);
const ports = joined
  .transform((text) => text.replace(/\b(\d+)-(\d+)\b/g, '$1:$2'))
  .refine(
    (text) =>
      text.split(/[,:]/).every((port) => /^[a-z][\w-]*$/.test(port) || (/^\d+$/.test(port) && Number(port) < 65_536)),
    'list ports or ranges, such as [80, 8000-8010]',
  );

const rule = z
  .strictObject({
    direction: z.enum(['in', 'out']).default('in').describe('Which way the packets go.'),
    action: z.enum(['ACCEPT', 'DROP', 'REJECT']).default('ACCEPT').describe('What is done with them.'),
    group: listName(18).optional().describe('A security group, whose rules stand here in place of one.'),
    proto: z
      .union([z.string().regex(/^[a-z\d-]+$/, 'is no protocol'), z.int().transform(String)])
      .optional()
      .describe('Such as `tcp`.'),
    dport: ports.optional().describe('The ports that they go to.'),
    sport: ports.optional().describe('The ports that they come from.'),
    source: addresses.optional().describe('Addresses, networks, or an IP set as `+NAME`.'),
    dest: addresses.optional().describe('The same for where they go.'),
    macro: z
      .string()
      .regex(/^[\w-]+$/, 'is no macro')
      .optional()
      .describe("One of Proxmox's macros, such as `SSH`."),
    iface: z.string().regex(NIC_SLOT, 'use net0 to net31').optional().describe('Only on this NIC.'),
    log: z
      .enum(['emerg', 'alert', 'crit', 'err', 'warning', 'notice', 'info', 'debug', 'nolog'])
      .optional()
      .describe('The log level.'),
    enable: flag.default(true).describe('False keeps the rule, switched off.'),
    comment: line.optional().describe('A comment.'),
  })
  .refine(({ dport, sport, proto, macro }) => !(dport || sport) || proto || macro, 'a port needs a proto')
  .refine(
    ({ group, proto, source, dest, macro, log }) => !group || !(proto || source || dest || macro || log),
    'a group takes only iface, enable and comment',
  )
  .transform(
    ({ direction, action, group, enable, comment, ...rest }): Rule => ({
      ...{ type: group ? 'group' : direction, action: group ?? action, enable, comment: comment ?? '' },
      match: patched({}, wireProperties(rest)),
    }),
  );

export const ruleList = z.array(rule);

export interface Rule {
  type: string;
  action: string;
  enable: boolean;
  comment: string;
  /** The other keys, by Proxmox's names. */
  match: Properties;
}

export interface StoredRules {
  rules: Rule[];
  /** Unset for an empty list. */
  digest?: string;
}

const MATCH_KEYS = ['macro', 'proto', 'source', 'sport', 'dest', 'dport', 'icmp-type', 'iface', 'log'];

const storedRules = z
  .array(
    z.looseObject({
      pos: looseNumber,
      type: z.string(),
      action: looseText,
      enable: looseFlag.default(false),
      comment: looseText.default(''),
      digest: z.string(),
    }),
  )
  .transform(
    (all): StoredRules => ({
      digest: all[0]?.digest,
      rules: all
        .toSorted((a, b) => a.pos - b.pos)
        .map(({ type, action, enable, comment, ...rest }) => ({
          ...{ type, action, enable, comment },
          match: Object.fromEntries(
            MATCH_KEYS.flatMap((key) => (rest[key] === undefined ? [] : [[key, String(rest[key])]])),
          ),
        })),
    }),
  );

export const readRules = (pve: ProxmoxReader, path: string): Promise<StoredRules> => pve.get(path, storedRules);

/** Equal for two rules that do the same. Proxmox spells a macro its own way. */
function effectOf({ type, action, match }: Rule): string {
  const parts = MATCH_KEYS.flatMap((key) =>
    match[key] ? `${key}=${key === 'macro' ? match[key].toLowerCase() : match[key]}` : [],
  );
  return [type, action, ...parts].join(' ');
}

export function printRule(one: Rule): string {
  return `${one.enable ? '' : '(off) '}${effectOf(one)}${one.comment && ` # ${one.comment}`}`;
}

/** Whether every packet that the old list accepts is sure to be accepted by the new: it only gains ACCEPT rules and loses others. */
export function onlyAdmitsMore(before: readonly Rule[], after: readonly Rule[]): boolean {
  const rest = after.filter(({ enable }) => enable);
  const mayCome = (rules: readonly Rule[]): boolean => rules.every(({ action }) => action === 'ACCEPT');
  for (const one of before.filter(({ enable }) => enable)) {
    const at = rest.findIndex((other) => effectOf(other) === effectOf(one));
    const blocks = one.action === 'DROP' || one.action === 'REJECT';
    if (at >= 0 && mayCome(rest.slice(0, at))) rest.splice(0, at + 1);
    else if (!blocks) return false;
  }
  return mayCome(rest);
}

/**
 * Puts one list in the place of another. At every step a packet meets the verdict of one of the two, wherever the run
 * may end: the new rules go on top and take effect from the first down, and the old go from the last up.
 */
export async function writeRules(pve: ProxmoxWriter, path: string, wanted: readonly Rule[]): Promise<void> {
  const { rules: old } = await readRules(pve, path);
  if (old.map(printRule).join('\n') === wanted.map(printRule).join('\n')) return;
  const atOnce = wanted.every(({ action }) => action === 'ACCEPT');
  // Proxmox puts each new rule first, whatever it is told.
  for (const { match, comment, enable, ...rest } of wanted.toReversed()) {
    await pve.write('POST', path, { ...rest, ...match, comment: comment || undefined, enable: enable && atOnce });
  }
  const edit = async (method: 'PUT' | 'DELETE', pos: number, expected: Rule, params = {}): Promise<void> => {
    const { rules, digest } = await readRules(pve, path);
    const found = rules[pos];
    if (!found || effectOf(found) !== effectOf(expected)) {
      throw new IchorError('somebody else changed the rules meanwhile', { hint: 'Run again.' });
    }
    await pve.write(method, `${path}/${pos}`, { ...params, digest });
  };
  for (const [pos, one] of wanted.entries()) if (one.enable && !atOnce) await edit('PUT', pos, one, { enable: true });
  for (const [index, one] of [...old.entries()].reverse()) await edit('DELETE', wanted.length + index, one);
}

export const LOCKOUT = 'it may shut out whoever is let in now';

export function ruleDifferences(before: readonly Rule[], after: readonly Rule[]): Difference[] {
  const [from, to] = [before.map(printRule), after.map(printRule)];
  return compare('rules', from, to).map((change) => ({
    ...change,
    diff: { before: `${from.join('\n')}\n`, after: `${to.join('\n')}\n` },
  }));
}
