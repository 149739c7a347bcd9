// A k3s or RKE2 process: what it reads as it starts, and the files that it writes.
import { createHash, randomBytes } from 'node:crypto';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { messageOf } from '../../../common/errors.ts';
import type { Identity } from '../../core/index.ts';
import type { Files } from '../files.ts';
import { textOf } from '../shell/streams.ts';

const list = z
  .union([z.string(), z.array(z.string())])
  .transform((given) => [given].flat().flatMap((text) => text.split(',')))
  .default([]);

const settingsSchema = z.looseObject({
  server: z.url().optional(),
  token: z.coerce.string().optional(),
  'cluster-init': z.boolean().optional(),
  'https-listen-port': z.coerce.number().default(6443),
  'node-name': z.string().optional(),
  'node-ip': z.string().optional(),
  'node-label': list,
  'node-taint': list,
  'tls-san': list,
  cni: list,
});

export interface Daemon {
  unit: string;
  distribution: string;
  role: 'server' | 'agent';
  /** Of the program and of config.yaml as they were at its start. It notices no later change. */
  version: string;
  settings: z.output<typeof settingsSchema>;
  node: string;
  startedAt: number;
  /** Why it ends at once, again and again. */
  fatal?: string;
  /** Set once it is part of a cluster. */
  cluster?: string;
  joinedAt?: number;
}

function readSettings(files: Files, distribution: string): Pick<Daemon, 'settings' | 'fatal'> {
  try {
    const text = textOf(files.find(`/etc/rancher/${distribution}/config.yaml`)?.content ?? '');
    const settings = settingsSchema.parse(parse(text, { version: '1.1' }) ?? {});
    const range = String(settings['cluster-cidr'] ?? '::/0');
    const isValid = range.split(',').every((cidr) => /^[\da-f.:]+\/\d+$/.test(cidr));
    return { settings, fatal: isValid ? undefined : `invalid cluster-cidr ${range}: invalid CIDR address` };
  } catch (error) {
    return { settings: settingsSchema.parse({}), fatal: `config.yaml: ${messageOf(error).replace(/\s+/g, ' ')}` };
  }
}

/** Undefined unless the command starts a stand-in for k3s or RKE2. */
export function daemonOf(files: Files, hostname: string, unit: string, [program = '', role]: string[]) {
  const [, distribution, version] = /\b(k3s|rke2) version (v\S+)/.exec(files.find(program)?.content ?? '') ?? [];
  if (!distribution || !version || (role !== 'server' && role !== 'agent')) return undefined;
  const read = readSettings(files, distribution);
  const node = read.settings['node-name'] ?? hostname;
  return { unit, distribution, role, version, node, startedAt: Date.now(), ...read } satisfies Daemon;
}

export const datastoreOf = ({ distribution }: Daemon): string => `/var/lib/rancher/${distribution}/server/db/cluster`;

/** A token may also be given in its long form, which begins with a hash of the cluster's CA. */
export const secretOf = (token = ''): string => token.replace(/^K10\w+::\w+:/, '');

export function nodePassword(files: Files): string {
  const path = '/etc/rancher/node/password';
  if (!files.find(path)) files.put(path, randomBytes(16).toString('hex'), { mode: 0o600 });
  return files.read(path);
}

export function writeServerFiles(
  files: Files,
  daemon: Daemon,
  { id, token, authority, admin }: { id: string; token: string; authority: Identity; admin: Identity },
): void {
  const { distribution, settings } = daemon;
  const server = `https://127.0.0.1:${settings['https-listen-port']}`;
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'default', cluster: { server, 'certificate-authority-data': btoa(authority.cert) } }],
    users: [
      { name: 'default', user: { 'client-certificate-data': btoa(admin.cert), 'client-key-data': btoa(admin.key) } },
    ],
    contexts: [{ name: 'default', context: { cluster: 'default', user: 'default' } }],
    'current-context': 'default',
  };
  const hash = createHash('sha256').update(authority.cert).digest('hex');
  files.put(datastoreOf(daemon), id, { mode: 0o600 });
  files.put(`/var/lib/rancher/${distribution}/server/token`, `K10${hash}::server:${token}\n`, { mode: 0o600 });
  files.change(`/var/lib/rancher/${distribution}/server`, { mode: 0o700 });
  files.put(`/etc/rancher/${distribution}/${distribution}.yaml`, stringify(kubeconfig, { lineWidth: 0 }), {
    mode: 0o600,
  });
}
