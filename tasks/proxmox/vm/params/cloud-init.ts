import { isIP } from 'node:net';
import * as z from 'zod';
import { flag, oneOrMany, orUnknown, UNKNOWN } from '../../../../lib/sdk/index.ts';
import { parseProperties } from '../properties.ts';
import { field, storageName } from './devices.ts';

export function isCidr(text: string, family?: 4 | 6): boolean {
  const [, address = '', prefix] = /^(.+)\/(\d{1,3})$/.exec(text) ?? [];
  const actual = isIP(address);
  return actual !== 0 && actual === (family ?? actual) && Number(prefix) <= (actual === 4 ? 32 : 128);
}

const IPCONFIG: Record<string, (value: string) => boolean> = {
  ip: (value) => value === 'dhcp' || isCidr(value, 4),
  gw: (value) => isIP(value) === 4,
  ip6: (value) => value === 'dhcp' || value === 'auto' || isCidr(value, 6),
  gw6: (value) => isIP(value) === 6,
};

function isIpconfig(text: string): boolean {
  const entries = Object.entries(parseProperties(text));
  const known = entries.every(([key, value]) => Object.hasOwn(IPCONFIG, key) && IPCONFIG[key]?.(value));
  return known && entries.length === text.split(',').length;
}

/** Proxmox stores a gateway without a static address, and then leaves the NIC unconfigured. */
function gatewaysFit(text: string): boolean {
  const { ip = '', gw, ip6 = '', gw6 } = parseProperties(text);
  return (gw === undefined || isCidr(ip)) && (gw6 === undefined || isCidr(ip6));
}

const ipconfig = z
  .string()
  .refine(isIpconfig, { message: 'write it like ip=dhcp or ip=192.0.2.11/24,gw=192.0.2.1', abort: true })
  .refine(gatewaysFit, 'a gateway goes with a static address: take it out, or give one');
const addressing = (slot: number) => field(ipconfig, `The address of net${slot}, as for ipconfig0.`);

export function keyLines(text: string): string[] {
  const lines = text.split('\n').map((line) => line.trim());
  return lines.filter((line) => line !== '' && !line.startsWith('#'));
}

const keysText = z
  .string()
  .refine(
    (text) => keyLines(text).every((key) => /(^|\s)(ssh|ecdsa|sk)-\S+ AAAA[\w+/]{20,}=*(\s|$)/.test(key)),
    'give the text of public keys, like "ssh-ed25519 AAAA... name", not a path or a private key',
  );

const publicKeys = oneOrMany(orUnknown(keysText)).transform((texts) =>
  texts.every((text) => typeof text === 'string') ? texts.flatMap(keyLines) : UNKNOWN,
);

const words = (word: z.ZodType<string>): z.ZodType<string[]> =>
  oneOrMany(z.string())
    .transform((texts) => texts.flatMap((text) => text.split(/[\s,;]+/)).filter((text) => text !== ''))
    .pipe(z.array(word) as z.ZodType<string[], string[]>);

export const cloudInit = z.strictObject({
  user: field(z.string().regex(/^\w[\w.@-]*$/, 'is not a user name'), 'The account to make.'),
  password: field(
    z.union([z.string().min(1), z.number().transform(String)]),
    'Its password. Proxmox never shows it, so it is only set where there is none.',
  ),
  ssh_keys: field(publicKeys, 'Public keys for that account.'),
  ipconfig0: field(ipconfig, 'The address of net0: `ip=dhcp` or `ip=192.0.2.11/24,gw=192.0.2.1`; also ip6 and gw6.'),
  ipconfig1: addressing(1),
  ipconfig2: addressing(2),
  ipconfig3: addressing(3),
  ipconfig4: addressing(4),
  ipconfig5: addressing(5),
  ipconfig6: addressing(6),
  ipconfig7: addressing(7),
  nameserver: field(words(z.string().refine(isIP, 'is not an IP address')), "DNS servers. Unset, they are the node's."),
  searchdomain: field(words(z.string().regex(/^[\w.-]+$/, 'is not a domain')), 'DNS search domains.'),
  upgrade: field(flag, 'Upgrades packages at first boot, which Proxmox does unless this is false.'),
  restart: flag
    .optional()
    .describe('Makes a change to these values a restart, so that a running guest sees it at once. Default: false.'),
  storage: storageName.optional().describe("Where a missing cloud-init drive is made. Default: the first disk's."),
});
