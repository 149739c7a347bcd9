import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { type ActionResult, type CheckContext, defineAction } from '../../lib/sdk/index.ts';
import { evaluated, hostsIn, type Mistake, ofEachHost, verdictOn, withoutPrefix } from '../shared/inventory.ts';

/** It takes the place of the line that `ip` would make. */
const OVERRIDE = 'vm_overrides.cloud_init.ipconfig0';

const addressIn = (ipconfig: unknown): string | undefined => /(?:^|,)ip=([^,]+)/.exec(String(ipconfig))?.[1];

/** An address as a number, so that it can be counted from and compared however it is written. */
function numberOf(written: string): bigint | undefined {
  const address = withoutPrefix(written);
  if (!ipaddr.isValid(address)) return undefined;
  const bytes = ipaddr.parse(address).toByteArray();
  return bytes.reduce((sum, byte) => sum * 256n + BigInt(byte), 0n);
}

/** The address of each host but this one. Where the inventory gives none, it is counted as the default of `ip` is. */
async function otherAddresses(ctx: CheckContext): Promise<(bigint | undefined)[]> {
  const hosts = await hostsIn(ctx, 'all');
  const overrides = await ofEachHost(ctx, 'all', OVERRIDE);
  const ips = await ofEachHost(ctx, 'all', 'ip');
  const bases = await ofEachHost(ctx, 'all', 'ip_base');
  return hosts.map((host, index) => {
    if (host === ctx.host) return undefined;
    const given = addressIn(overrides[index]) ?? ips[index];
    if (given) return numberOf(given);
    const base = numberOf(bases[index] ?? '');
    return base === undefined ? undefined : base + BigInt(/\d+$/.exec(host)?.[0] ?? 0);
  });
}

async function firstMistake(ctx: CheckContext): Promise<Mistake | undefined> {
  if ((await hostsIn(ctx, 'servers')).length === 0) {
    return { cause: 'The group "servers" needs a host.', next: 'Add one, or three.' };
  }
  const written = await evaluated(ctx, "ip | default('')");
  const ip = addressIn(await evaluated(ctx, `${OVERRIDE} | default('')`)) ?? String(written);
  if (ip === 'dhcp' && written !== ip) return undefined;
  if (!ip) return { cause: 'It has no address.', next: 'Give its group an ip_base, or it an ip, like 192.0.2.20/24.' };
  const address = numberOf(ip);
  if (address === undefined || !ip.includes('/') || (ip.endsWith('/32') && !ip.includes(':'))) {
    return { cause: `${ip} has no network.`, next: 'Write ip_base or ip like 192.0.2.20/24.' };
  }
  if (!(await otherAddresses(ctx)).includes(address)) return undefined;
  return { cause: `${ip} is also another host's address.`, next: 'Move an ip_base, or give this host an ip.' };
}

async function run(_: unknown, ctx: CheckContext): Promise<ActionResult> {
  const mistake = await firstMistake(ctx);
  if (!mistake) return verdictOn(ctx, []);
  const variable = [OVERRIDE, 'ip', 'ip_base'].find((name) => ctx.vars.positionOf(name));
  return verdictOn(ctx, [{ ...mistake, variable }]);
}

export default defineAction({
  name: 'check-k3s-inventory',
  summary: 'Refuses an inventory of `k3s.yaml` that could only give a broken cluster, and changes nothing.',
  description: 'It finds an empty group `servers`, an address with no network, and an address that two hosts have.',
  example: '- check-k3s-inventory: {}\n  any_errors_fatal: true',
  returns: { msg: 'What is wrong, if anything.' },
  params: z.strictObject({}),
  affects: 'nothing',
  run,
  check: run,
});
