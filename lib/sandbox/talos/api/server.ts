import type { Duplex, Readable } from 'node:stream';
import {
  type Metadata,
  Server,
  ServerCredentials,
  type ServerWritableStream,
  type sendUnaryData,
  status,
  type UntypedHandleCall,
} from '@grpc/grpc-js';
import { messageOf } from '../../../common/errors.ts';
import { serverIdentity } from '../../guests/identities.ts';
import type { TalosNode } from '../node.ts';
import { METHODS, type Method } from '../proto.ts';
import { type Connection, dispatch } from './dispatch.ts';
import { RpcError } from './rpc.ts';

type Call = ServerWritableStream<object, object>;

const statusOf = (error: unknown) => ({
  code: error instanceof RpcError ? error.code : status.UNKNOWN,
  details: messageOf(error),
});

/** How a failure travels when the client named its nodes: inside a reply that is itself a success. */
function failureOn(hostname: string | undefined, error: unknown): object {
  const { code, details } = statusOf(error);
  const name = status[code].toLowerCase().replace(/(?:^|_)(.)/g, (_, letter: string) => letter.toUpperCase());
  return {
    metadata: { hostname, error: `rpc error: code = ${name} desc = ${details}`, status: { code, message: details } },
  };
}

/** `nodes` asks for a reply from each, under its name. `node` passes the call on as it is. */
function targetsOf(
  connection: Connection,
  method: Method,
  metadata: Metadata,
): { named: boolean; targets: (string | undefined)[] } {
  const header = (name: string): string[] => metadata.get(name).flatMap((value) => `${value}`.match(/[^,\s]+/g) ?? []);
  if (connection.insecure) return { named: false, targets: [undefined] };
  const [nodes, [node]] = [header('nodes'), header('node')];
  if (node || nodes.length === 0) return { named: false, targets: [node] };
  if (!method.path.startsWith('/cosi')) return { named: true, targets: nodes };
  if (nodes.length > 1)
    throw new RpcError(status.INVALID_ARGUMENT, `one-2-many proxying is not supported for ${method.path}`);
  return { named: false, targets: nodes };
}

function endOf(call: Call): AbortSignal {
  const ended = new AbortController();
  // grpc-js reports every end of a call in this way, a normal one too.
  call.once('cancelled', () => ended.abort());
  return ended.signal;
}

async function answerOnce(connection: Connection, method: Method, call: Call): Promise<object> {
  const signal = endOf(call);
  const request = method.requestStream ? await (call as unknown as Readable).toArray() : call.request;
  const { named, targets } = targetsOf(connection, method, call.metadata);
  const messages = await Promise.all(
    targets.map(async (hostname) => {
      const reply = dispatch(connection, method, hostname, request, signal);
      if (!named) return reply;
      return reply.then(
        (message) => ({ ...message, metadata: { hostname } }),
        (error) => failureOn(hostname, error),
      );
    }),
  );
  return method.perNode ? { messages } : (messages[0] ?? {});
}

async function answerStream(connection: Connection, method: Method, call: Call): Promise<void> {
  const signal = endOf(call);
  const { named, targets } = targetsOf(connection, method, call.metadata);
  const relay = async (hostname: string | undefined): Promise<void> => {
    const items = (await dispatch(connection, method, hostname, call.request, signal)) as AsyncIterable<object>;
    for await (const item of items) call.write(named ? { ...item, metadata: { hostname } } : item);
    // These end only when the node goes away.
    if (['Events', 'Watch'].includes(method.name))
      throw new RpcError(status.UNAVAILABLE, 'error reading from server: EOF');
  };
  await Promise.all(
    targets.map((target) =>
      named ? relay(target).catch((error) => call.write(failureOn(target, error))) : relay(target),
    ),
  );
}

function handlerOf(connection: Connection, method: Method) {
  return (call: Call, callback: sendUnaryData<object>): void => {
    if (method.responseStream) {
      answerStream(connection, method, call).then(
        () => call.end(),
        (error) => call.emit('error', statusOf(error)),
      );
    } else {
      answerOnce(connection, method, call).then(
        (reply) => callback(null, reply),
        (error) => callback(statusOf(error)),
      );
    }
  };
}

/** Serves one connection to a node's port 50000. A server for each connection means that an idle node has none. */
export async function serve(node: TalosNode, address: string, socket: Duplex): Promise<void> {
  const { issuer } = node;
  // A certificate starts at the node's own present, and is not backdated.
  if (!node.memory.certifiedAt) node.remember({ certifiedAt: Date.now() + node.talos.clockLeadMs(node) });
  const start = new Date(node.memory.certifiedAt ?? 0);
  const { cert, key } = issuer
    ? await serverIdentity(
        `CN=${node.hostname.replace(/[^\w-]/g, '-')}`,
        [...node.names, ...node.settings.machine.certSANs],
        issuer,
        start,
      )
    : await serverIdentity('CN=maintenance-service.talos.dev', [...node.names, '127.0.0.1'], undefined, start);
  const pair = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
  const trusted = issuer ? Buffer.from(node.trusted.join('')) : null;
  const credentials = ServerCredentials.createSsl(trusted, [pair], issuer !== undefined);
  if (socket.destroyed) return;

  const local = node.names.includes(address) ? address : node.address;
  const connection = { node, address, local, insecure: !issuer, drop: () => void socket.destroy() };
  const server = new Server({ 'grpc.enable_channelz': 0, 'grpc.max_receive_message_length': 32 << 20 });
  for (const method of METHODS)
    server.addService({ [method.name]: method }, { [method.name]: handlerOf(connection, method) as UntypedHandleCall });
  // Calls that are under way still get their replies.
  node.onClosing(socket, () => server.tryShutdown(() => {}));
  server.createConnectionInjector(credentials).injectConnection(socket);
}
