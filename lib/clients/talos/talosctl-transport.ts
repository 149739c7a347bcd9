import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Route } from './api.ts';
import { privateCopy } from './bundle.ts';
import { TALOSCONFIG_FILE } from './credentials.ts';
import type { CallOptions, Talosctl } from './talosctl.ts';
import { READ_TIMEOUT_MS, type Transport } from './transport.ts';

/** Each look starts a program. */
const POLL_MS = 1000;

const time = z
  .string()
  .default('')
  .transform((text) => Math.floor(Date.parse(text) / 1000));

const resourceSchema = z
  .object({
    metadata: z.object({ id: z.coerce.string(), version: z.coerce.string(), created: time, updated: time }),
    spec: z.unknown(),
  })
  .transform(({ metadata, spec }) => ({ ...metadata, spec }));

/** Runs a command for one node, and gives its output. */
export async function callNode(
  talosctl: Talosctl,
  { at, login }: Route,
  args: readonly string[],
  options: CallOptions = {},
): Promise<string> {
  const { address, internal = address } = at;
  // A copy, since talosctl may write to the file that it is given.
  const talosconfig = login && (await privateCopy(talosctl.ctx, login.text, TALOSCONFIG_FILE));
  const route =
    talosconfig === undefined
      ? ['--insecure', `--nodes=${address}`]
      : [`--talosconfig=${talosconfig}`, `--endpoints=${address}`, `--nodes=${internal}`];
  const settings = { timeoutMs: READ_TIMEOUT_MS, node: internal, ...options };
  return (await talosctl.run([...args, ...route], settings)).stdout;
}

/** Starts talosctl for each read. */
export function talosctlTransport(talosctl: Talosctl, route: Route): Transport {
  const call = (...args: string[]): Promise<string> => callNode(talosctl, route, args);
  return {
    async resources(kind, id) {
      // Objects come one after another, and only their own braces start a line.
      const objects = (await call('get', kind, ...(id ? [id] : []), '-o', 'json')).split(/^(?=\{)/m);
      return objects.filter((text) => text.trim()).map((text) => resourceSchema.parse(JSON.parse(text)));
    },
    watch: (_kind, _id, _isAwaited, timeoutMs) =>
      sleep(Math.min(timeoutMs, POLL_MS), undefined, { signal: talosctl.ctx.signal }),
    readFile: (path) => call('read', path),
    listFolder: async (path) => (await call('ls', path)).match(/\S+(?= *$)/gm) ?? [],
    async etcdMembers() {
      const rows = (await call('etcd', 'members')).matchAll(
        /\s([0-9a-f]{16})\s+(?:(?!https?:)(\S+)\s+)?(https?:\/\/[^\s,]+).*\s(true|false)\s*$/gm,
      );
      return [...rows].map(([, id = '', hostname = '', peerUrl = '', learner]) => ({
        ...{ id, hostname, peerUrl },
        learner: learner === 'true',
      }));
    },
    async hangUp() {},
  };
}
