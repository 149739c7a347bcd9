// One VM's firewall. It has no comment of its own, so its mark is in an alias.

import * as z from 'zod';
import type { ProxmoxReader, ProxmoxWriter } from '../../../lib/clients/proxmox/index.ts';
import { firewallPath, looseText, readMemos, writeMemo } from '../../../lib/clients/proxmox/index.ts';
import { formatComment, parseComment } from '../../../lib/sdk/index.ts';
import type { Properties } from '../vm/properties.ts';
import { patched } from '../vm/properties.ts';
import type { Rule } from './rules.ts';
import { onlyAdmitsMore, readRules, writeRules } from './rules.ts';

export const MARK_MEMO = 'ichor-firewall';

/** What an unset option means. */
export const OPTION_DEFAULTS: Properties = {
  ...{ enable: '0', policy_in: 'DROP', policy_out: 'ACCEPT', log_level_in: 'nolog', log_level_out: 'nolog' },
  ...{ dhcp: '1', ipfilter: '0', macfilter: '1', ndp: '1', radv: '0' },
};

/** For each option that can stop packets, the value at which it does not. */
const OPEN: Properties = {
  enable: '0',
  policy_in: 'ACCEPT',
  policy_out: 'ACCEPT',
  dhcp: '1',
  ipfilter: '0',
  macfilter: '0',
  ndp: '1',
  radv: '1',
};

export interface GuestFirewall {
  name: string;
  vmid: number;
  mark?: string;
  options: Properties;
  rules: Rule[];
}

const optionValues = z.record(z.string(), looseText);

export async function readMark(pve: ProxmoxReader, vmid: number): Promise<string | undefined> {
  const [id, mark] = (await readMemos(pve, vmid)).get(MARK_MEMO)?.split(' ') ?? [];
  // A clone inherits its source's.
  return id === `vmid=${vmid}` ? parseComment(mark ?? '').mark : undefined;
}

export function writeMark(pve: ProxmoxWriter, vmid: number, mark: string): Promise<void> {
  return writeMemo(pve, vmid, MARK_MEMO, formatComment({ text: `vmid=${vmid}`, mark }));
}

/** Undefined if it has none. */
export async function readFirewall(pve: ProxmoxReader, name: string, vmid: number): Promise<GuestFirewall | undefined> {
  const [mark, { digest: _, ...options }, { rules }] = await Promise.all([
    readMark(pve, vmid),
    pve.get(firewallPath(vmid, '/options'), optionValues),
    readRules(pve, firewallPath(vmid, '/rules')),
  ]);
  return mark || rules.length > 0 || options.enable === '1' ? { name, vmid, mark, options, rules } : undefined;
}

export function onlyOpens(
  before: Pick<GuestFirewall, 'options' | 'rules'>,
  options: Properties,
  rules: readonly Rule[],
): boolean {
  const [old, next] = [
    { ...OPTION_DEFAULTS, ...before.options },
    { ...OPTION_DEFAULTS, ...before.options, ...options },
  ];
  if (next.enable === '0') return true;
  return (
    Object.keys(OPEN).every((key) => next[key] === old[key] || next[key] === OPEN[key]) &&
    onlyAdmitsMore(before.rules, rules)
  );
}

/** What opens comes first and what closes last, so that no step lets less through than the end does. */
export async function writeFirewall(
  pve: ProxmoxWriter,
  vmid: number,
  options: Record<string, string | null>,
  rules?: readonly Rule[],
): Promise<void> {
  const path = firewallPath(vmid, '/options');
  const present = await pve.get(path, optionValues);
  const due = Object.entries(options).filter(([key, value]) => (present[key] ?? null) !== value);
  const put = async (opening: boolean): Promise<void> => {
    const now = due.filter(([key, value]) => ((value ?? OPTION_DEFAULTS[key]) === OPEN[key]) === opening);
    const gone = now.flatMap(([key, value]) => (value === null ? key : []));
    if (now.length > 0)
      await pve.write('PUT', path, { ...patched({}, Object.fromEntries(now)), delete: gone.join() || undefined });
  };
  await put(true);
  if (rules) await writeRules(pve, firewallPath(vmid, '/rules'), rules);
  await put(false);
}

/** Gives it these options and no others. */
export function exactly(options: Properties = {}): Record<string, string | null> {
  return Object.fromEntries(Object.keys(OPTION_DEFAULTS).map((key) => [key, options[key] ?? null]));
}
