import { createHash, randomUUID } from 'node:crypto';
import { unescapeUri } from '../api/body.ts';
import { badParameters, fail } from '../api/errors.ts';
import { type Properties, splitList } from '../api/fields.ts';
import { memoryOf } from './config.ts';
import { isCloudInit, isDrive, parseDrive, printDrive } from './drives.ts';
import { CONFIG_FIELDS, optionsOf } from './keys.ts';
import { isNic, parseNic, printNic } from './nics.ts';

export function sshKeysOf(encoded: string | undefined): string[] {
  const lines = unescapeUri(encoded ?? '').split('\n');
  return lines.map((line) => line.trim()).filter(Boolean);
}

/** A key's blob starts with its own type, and is longer than that. */
function isPublicKey(line: string): boolean {
  const [, type = '', blob = ''] = /(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+(\S+)/.exec(line) ?? [];
  const bytes = Buffer.from(blob, 'base64');
  return bytes.length >= type.length + 40 && bytes.toString('latin1', 4, 4 + type.length) === type;
}

function rewriteDrive(key: string, value: string): string {
  const drive = parseDrive(value);
  if (/^[^:]+:iso\//.test(drive.file) && drive.media !== 'cdrom') {
    badParameters({ [key]: "explicit 'media=cdrom' is required for iso images" });
  }
  if (drive['import-from'] && !/^[^:]+:0$/.test(drive.file)) {
    badParameters({ [key]: "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>" });
  }
  const diskOnly = ['snapshot', 'format'].some((option) => drive[option]) || key.startsWith('virtio');
  if (drive.media === 'cdrom' && diskOnly && !isCloudInit(drive))
    badParameters({ [key]: 'unable to parse drive options' });
  return printDrive(drive);
}

function rewrite(key: string, value: string, tidyTags: boolean): string {
  if (isDrive(key)) return rewriteDrive(key, value);
  if (isNic(key)) return printNic(parseNic(value));
  // Perl takes a lone 0 for nothing.
  if (key === 'description') return value.trimEnd().replace(/^0$/, '');
  if (key === 'cpuunits') return String(Math.min(Number(value), 10_000));
  if (key === 'vmgenid' && value === '1') return randomUUID();
  if (key === 'tags' && tidyTags) return [...new Set(splitList(value.toLowerCase()))].sort().join(';') || ' ';
  if (key === 'machine' && /^type=[^,]+$/.test(value)) return optionsOf(key, value).type ?? value;
  if (key === 'cipassword') return `$5$${createHash('sha256').update(randomUUID()).update(value).digest('base64url')}`;
  if (key === 'sshkeys' && !sshKeysOf(value).every((line) => line.startsWith('#') || isPublicKey(line))) {
    fail('SSH public key validation error');
  }
  if (/[\r\n]/.test(value)) fail(`unable to parse value of '${key}' - property contains a line feed`);
  return value || ' ';
}

/** The config keys among a request's parameters, rewritten as the server does. */
export function settingsOf(params: Record<string, string | undefined>, { tidyTags = true } = {}): Properties {
  const { cdrom, ...rest } = params;
  if (cdrom !== undefined && rest.ide2 !== undefined) fail("unable to use both 'cdrom' and 'ide2'");
  if (cdrom !== undefined) rest.ide2 = printDrive({ ...parseDrive(cdrom), media: 'cdrom' });
  const given = Object.entries(rest).filter(([key]) => Object.hasOwn(CONFIG_FIELDS, key));
  return Object.fromEntries(given.map(([key, value = '']) => [key, rewrite(key, value, tidyTags)]));
}

export function requireBalloonFits(config: Properties): void {
  if (Number(config.balloon ?? 0) > memoryOf(config))
    fail('balloon value too large (must be smaller than assigned memory)');
}
