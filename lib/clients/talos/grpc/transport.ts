import { parseQuietly } from '../../../common/quiet-yaml.ts';
import type { ReadContext } from '../../../sdk/index.ts';
import type { Route } from '../api.ts';
import { TalosError } from '../errors.ts';
import { dialFor } from '../knock.ts';
import { KINDS, type Kind, READ_TIMEOUT_MS, type Resource, type Transport } from '../transport.ts';
import type { Call } from './connection.ts';
import { decode, encode, type Messages } from './messages.ts';
import { Pool } from './pool.ts';

const STATE = '/cosi.resource.State';
const MACHINE = '/machine.MachineService';

function query(kind: Kind, more: Partial<Messages['Query']>): Uint8Array {
  const [namespace, type] = KINDS[kind];
  return encode('Query', { namespace, type, ...more });
}

/** Nodes answer alike, and parsing YAML is slow. */
async function specOf(ctx: ReadContext, kind: Kind, spec: Messages['Spec'] | null | undefined): Promise<unknown> {
  // The YAML of a config is quoted or not, by the release.
  if (kind === 'machineconfig') return spec && decode('Text', spec.proto).text;
  return spec && ctx.derived(`talos spec ${spec.yaml}`, () => parseQuietly(spec.yaml));
}

/** Reads over the run's own connection to the node. */
export function grpcTransport(ctx: ReadContext, { at, login }: Route, proxy: string | undefined): Transport {
  const dial = dialFor(at.address, proxy);
  const node = login && at.internal !== at.address ? at.internal : undefined;
  const pool = (): Promise<Pool> =>
    ctx.shared(
      'talos connections',
      () => new Pool(),
      (opened) => opened.close(),
    );
  const call = (doing: string, path: string, request: Uint8Array, more?: Partial<Call>): Promise<Uint8Array[]> => {
    const what = `${doing} on ${at.internal ?? at.address}`;
    const settings = { what, path, request, node, timeoutMs: READ_TIMEOUT_MS, signal: ctx.signal, ...more };
    return ctx.trace('talos', what, async () => (await pool()).call(dial, login, settings));
  };

  return {
    async resources(kind, id) {
      const replies = await call(`get ${kind}`, `${STATE}/${id ? 'Get' : 'List'}`, query(kind, { id }));
      const read = async (reply: Uint8Array): Promise<Resource> => {
        const { metadata, spec } = decode('Found', reply).resource ?? {};
        const [created, updated] = [Number(metadata?.created?.seconds), Number(metadata?.updated?.seconds)];
        const { id = '', version = '' } = metadata ?? {};
        return { id, version, created, updated, spec: await specOf(ctx, kind, spec) };
      };
      return Promise.all(replies.map(read));
    },

    async watch(kind, id, isAwaited, timeoutMs) {
      const isLast = (reply: Uint8Array): boolean =>
        decode('Events', reply).events.some(({ resource }) => isAwaited(parseQuietly(resource?.spec?.yaml ?? '')));
      await call(`watch ${kind}`, `${STATE}/Watch`, query(kind, { id, apiVersion: 1 }), { timeoutMs, isLast });
    },

    async readFile(path) {
      const replies = await call(`read ${path}`, `${MACHINE}/Read`, encode('Text', { text: path }));
      return Buffer.concat(replies.map((reply) => Buffer.from(decode('Data', reply).bytes))).toString();
    },

    async listFolder(path) {
      const replies = await call(`ls ${path}`, `${MACHINE}/List`, encode('Text', { text: path }));
      const entries = replies.map((reply) => decode('Entry', reply));
      const failed = entries.find(({ error }) => error);
      if (failed) throw new TalosError(`ls ${path} on ${at.address}`, 'refused', failed.error);
      return entries.map(({ name }) => name);
    },

    async etcdMembers() {
      const replies = await call('etcd members', `${MACHINE}/EtcdMemberList`, encode('MembersQuery', { local: true }));
      const messages = replies.flatMap((reply) => decode('MembersReply', reply).messages);
      return messages
        .flatMap(({ members }) => members)
        .map(({ id, peerUrls: [peerUrl = ''], ...rest }) => ({
          ...rest,
          id: BigInt(id).toString(16).padStart(16, '0'),
          peerUrl,
        }));
    },

    hangUp: async () => (await pool()).hangUp(dial),
  };
}
