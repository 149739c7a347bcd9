import { generateKeyPairSync } from 'node:crypto';
import { parse } from 'yaml';
import * as z from 'zod';
import { messageOf } from '../../common/errors.ts';
import type { Hardware } from '../types.ts';
import type { Files } from './files.ts';
import { ensureAccount } from './programs/accounts.ts';
import { asLines, bytesOf, linesOf } from './shell/streams.ts';

export const HOST_KEY = '/etc/ssh/ssh_host_ecdsa_key';
export const AGENT = '/usr/sbin/qemu-ga';
const INSTANCE = '/var/lib/cloud/data/instance-id';
const DEFAULT_USER = 'ubuntu';

const keys = z.array(z.string()).default([]);
const userSchema = z.object({ name: z.string(), ssh_authorized_keys: keys, sudo: z.unknown().optional() });
const cloudConfig = z.object({
  hostname: z.string().optional(),
  user: z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)]).optional(),
  users: z.array(z.union([z.string(), userSchema])).default(['default']),
  ssh_authorized_keys: keys,
  packages: z.array(z.unknown()).default([]),
  write_files: z
    .array(z.object({ path: z.string(), content: z.string().default(''), permissions: z.string().default('0644') }))
    .default([]),
});

export const authorizedKeysOf = (home: string): string => `${home}/.ssh/authorized_keys`;

/** Keys are only ever added, as cloud-init does. */
function addUser(files: Files, name: string, given: string[], maySudo: boolean): void {
  const path = authorizedKeysOf(ensureAccount(files, name).home);
  const lines = new Set([...linesOf(files.find(path)?.content ?? ''), ...given.map(bytesOf)]);
  files.as(name).put(path, asLines([...lines]), { mode: 0o600 });
  if (maySudo) files.put(`/etc/sudoers.d/${name}`, `${name} ALL=(ALL) NOPASSWD:ALL\n`, { mode: 0o440 });
}

function firstBoot(files: Files, name: string, cloudInit: NonNullable<Hardware['cloudInit']>, userData: unknown): void {
  const config = cloudConfig.parse(userData ?? {});
  files.put('/etc/hostname', `${config.hostname ?? name.split('.')[0]}\n`);
  for (const user of config.users) {
    if (typeof user !== 'string') {
      addUser(files, user.name, user.ssh_authorized_keys, String(user.sudo).includes('NOPASSWD'));
    } else if (user !== 'default') addUser(files, user, [], false);
    else {
      const given = [...cloudInit.sshKeys, ...config.ssh_authorized_keys];
      addUser(files, config.user ?? cloudInit.user ?? DEFAULT_USER, given, true);
    }
  }
  if (config.packages.includes('qemu-guest-agent')) files.put(AGENT, '');
  for (const { path, content, permissions } of config.write_files) {
    files.put(path, bytesOf(content), { mode: Number.parseInt(permissions, 8) });
  }
}

/** Sets the guest up if it is a new instance, with new host keys. Gives what went wrong, if anything did. */
export function runCloudInit(files: Files, { name, cloudInit }: Hardware): string | undefined {
  if (!cloudInit) return files.find(HOST_KEY) ? undefined : 'cloud-init found no data, so sshd has no host key';
  if (files.find(INSTANCE)?.content === cloudInit.instanceId) return undefined;
  files.put(INSTANCE, cloudInit.instanceId);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  files.put(HOST_KEY, privateKey.export({ type: 'sec1', format: 'pem' }).toString(), { mode: 0o600 });
  const { userData = '' } = cloudInit;
  try {
    firstBoot(files, name, cloudInit, userData.startsWith('#cloud-config') ? parse(userData) : {});
    return undefined;
  } catch (error) {
    firstBoot(files, name, cloudInit, {});
    return `cloud-init ignored its user data: ${messageOf(error)}`;
  }
}
