import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { hostAndPort } from '../../../lib/clients/http/index.ts';
import { parseQuietly } from '../../../lib/common/quiet-yaml.ts';
import { asList, isMapping } from '../../../lib/common/values.ts';
import type { Change, ReadContext, Vars } from '../../../lib/sdk/index.ts';
import { taintText } from '../support/node-labels.ts';
import type { Distribution } from './distribution.ts';
import { type Params, roleOf, type Server } from './params.ts';

const HEADER = /^# Managed by ichor \((ichor-[^)\s]+)\)/;
const SECRET_KEY = /(^|-)(token|password|secret-key|access-key)$|^(datastore-endpoint|vpn-auth)$/;
/** A node that has joined has no use for these until it next starts, so they need no restart. */
const JOINING_KEYS = ['server', 'node-taint'];

const FIXED_KEYS = ['cluster-cidr', 'service-cidr', 'cluster-dns', 'cluster-domain'];

export interface Config {
  /** The cluster whose mark it bears. */
  mark: string | undefined;
  values: Vars;
}

/** A file that is not a mapping counts as empty, and so is written anew. */
export function parseConfig(text: string): Config {
  const mark = HEADER.exec(text)?.[1];
  const values = parseQuietly(text, '1.1');
  return { mark, values: isMapping(values) ? values : {} };
}

export function configText(mark: string, values: Vars): string {
  const body = stringify(values, { version: '1.1', sortMapEntries: true, lineWidth: 0 });
  return `# Managed by ichor (${mark}). The next run undoes any edit.\n${body}`;
}

export function redactSecrets(ctx: ReadContext, values: Vars): void {
  for (const [key, value] of Object.entries(values)) if (value && SECRET_KEY.test(key)) ctx.redact(String(value));
}

/** All keys but the token and those that say how the node joins. */
export function ownSettings(params: Params): Vars {
  const { name, servers, api_address, config, taints } = params;
  const own = servers.find((one) => one.name === name);
  const names = own ? [own.address, own.internal, api_address, ...asList(config['tls-san'])] : [];
  const values = {
    ...config,
    'node-name': name,
    'tls-san': [...new Set(names.filter(Boolean))],
    'node-taint': taints.filter(({ remove }) => !remove).map(taintText),
  };
  const isSet = (value: unknown): boolean => value !== null && !isDeepStrictEqual(value, []);
  return Object.fromEntries(Object.entries(values).filter(([, value]) => isSet(value)));
}

export function joinUrl(distribution: Distribution, apiPort: number, { internal }: Server): string | undefined {
  return internal && `https://${hostAndPort(internal, distribution.joinPort ?? apiPort)}`;
}

/** The keys by which a node has joined. They stay as they are while they still lead to the cluster. */
export function keptJoiningKeys(distribution: Distribution, params: Params, present: Vars, apiPort: number): Vars {
  const others = params.servers.filter(({ name }) => name !== params.name);
  const urls = others.map((one) => joinUrl(distribution, apiPort, one));
  const { server } = present;
  if (server === undefined && roleOf(params) === 'server') {
    // Another server can only join once SQLite has made way for etcd.
    return present['cluster-init'] || others.length > 0 ? distribution.founding : {};
  }
  if (urls.includes(undefined) || urls.includes(String(server))) return server === undefined ? {} : { server };
  return urls[0] === undefined ? distribution.founding : { server: urls[0] };
}

function shown(values: Vars): Vars {
  const hide = ([key, value]: [string, unknown]) => [key, SECRET_KEY.test(key) ? '(redacted)' : value];
  return Object.fromEntries(Object.entries(values).map(hide));
}

/** One change a key. The first carries the whole text's diff. */
export function configChanges(base: Omit<Change, 'action'>, before: Vars, after: Vars): Change[] {
  const [from, to] = [shown(before), shown(after)];
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
  const changes = keys
    .filter((key) => !isDeepStrictEqual(before[key], after[key]))
    .map((key): Change => {
      const joining = JOINING_KEYS.includes(key) || (key === 'cluster-init' && before.server !== undefined);
      const cost = joining ? { resource: base.resource, risk: 'safe' as const } : base;
      const warning = FIXED_KEYS.includes(key) && { note: 'a cluster that has started may not survive this' };
      return { action: 'update', ...cost, ...warning, field: `config.${key}`, from: from[key], to: to[key] };
    });
  const text = (values: Vars): string => stringify(values, { version: '1.1', sortMapEntries: true, lineWidth: 0 });
  if (changes[0]) changes[0].diff = { before: text(from), after: text(to) };
  return changes;
}
