import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import type { ReadContext } from '../../lib/sdk/index.ts';

/** IPv4 addresses from the first to the last, all in one network. */
export interface AddressRange {
  first: number;
  last: number;
  prefix: number;
  /** As it was written. */
  text: string;
}

const numberOf = (address: string): number => Buffer.from(ipaddr.parse(address).toByteArray()).readUInt32BE();
const addressOf = (number: number): string => [24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join('.');

export const addressRange: z.ZodType<AddressRange> = z.string().transform((text, check) => {
  const refuse = (message: string): never => {
    check.addIssue({ code: 'custom', message });
    return z.NEVER;
  };
  const [, from = '', to = '', bits] = /^([\d.]+) ?- ?([\d.]+)\/(\d\d?)$/.exec(text) ?? [];
  if (isIP(from) !== 4 || isIP(to) !== 4 || Number(bits) > 30) return refuse('write it like 192.0.2.31-192.0.2.59/24');
  const [first, last, size] = [numberOf(from), numberOf(to), 2 ** (32 - Number(bits))];
  if (first > last) return refuse('ends before it begins');
  if (Math.floor(first / size) !== Math.floor(last / size)) return refuse(`is not within one /${bits}`);
  if (first % size === 0 || last % size === size - 1) return refuse("holds its network's own or broadcast address");
  return { first, last, prefix: Number(bits), text };
});

export function isWithin({ first, last }: AddressRange, address: string | undefined): address is string {
  return address !== undefined && isIP(address) === 4 && numberOf(address) >= first && numberOf(address) <= last;
}

export function firstFree({ first, last }: AddressRange, taken: ReadonlySet<string>): string | undefined {
  for (let number = first; number <= last; number += 1) if (!taken.has(addressOf(number))) return addressOf(number);
  return undefined;
}

/** An address that a host could get from the `ip_range` of the inventory, to check its gateway by. */
export async function sampleOfRange(ctx: ReadContext): Promise<string | undefined> {
  const range = addressRange.safeParse(await ctx.vars.get('ip_range')).data;
  if (!range) return undefined;
  const others = [await ctx.vars.get('gateway'), await ctx.vars.get('cluster_vip')].map(String);
  const address = firstFree(range, new Set(others));
  return address && `${address}/${range.prefix}`;
}
