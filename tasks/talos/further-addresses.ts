// The check of the addresses that site.yaml's hosts have beside `ip`.
import * as z from 'zod';
import type { CheckContext } from '../../lib/sdk/index.ts';
import { evaluated, type Mistake } from '../shared/inventory.ts';
import { sameAddress } from './config/links.ts';

const text = z.string().optional().catch(undefined);
const nics = z.record(z.string(), z.object({ ip: text, ip6: text })).catch({});

/** Each with the variable that gives it. */
async function addressesOf(ctx: CheckContext, host: string): Promise<{ variable: string; address: string }[]> {
  const read = (path: string): Promise<unknown> =>
    evaluated(ctx, `hostvars[${JSON.stringify(host)}].${path} | default(none)`);
  const given = new Map<string, unknown>();
  for (const path of ['ip', 'talos_ip6', 'talos_metal.address']) given.set(path, await read(path));
  for (const [slot, nic] of Object.entries(nics.parse(await read('talos_nics')))) {
    for (const [key, address] of Object.entries(nic)) given.set(`talos_nics.${slot}.${key}`, address);
  }
  return [...given].flatMap(([variable, address]) =>
    typeof address === 'string' && address ? { variable, address } : [],
  );
}

export async function furtherAddressMistakes(ctx: CheckContext): Promise<Mistake[]> {
  if (!(await evaluated(ctx, 'talos_ip6 is defined or talos_nics is defined or talos_metal is defined'))) return [];
  const all = await ctx.cached('further talos addresses', async () => {
    const hosts = z.array(z.string()).parse(await evaluated(ctx, 'ansible_play_hosts_all'));
    const each = await Promise.all(
      hosts.map(async (host) => (await addressesOf(ctx, host)).map((one) => ({ host, ...one }))),
    );
    return each.flat();
  });
  return all
    .filter(({ host, variable }) => host === ctx.host && variable !== 'ip')
    .flatMap(({ variable, address }) => {
      const other = all.find(({ host, address: theirs }) => host !== ctx.host && sameAddress(theirs, address));
      const cause = `Its ${variable} ${address} is also an address of ${other?.host}.`;
      return other ? { cause, next: 'Give each an address of its own.', variable } : [];
    });
}
