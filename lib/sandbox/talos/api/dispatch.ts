import { status } from '@grpc/grpc-js';
import { answersController, canConnect, trustEachOther } from '../contact.ts';
import { PORTS } from '../firewall.ts';
import type { TalosNode } from '../node.ts';
import type { Method } from '../proto.ts';
import { applyConfiguration } from './apply.ts';
import { getResource, listResources, watchResource } from './cosi.ts';
import { ETCD_HANDLERS } from './etcd.ts';
import { kubeconfig } from './kubeconfig.ts';
import { LIFECYCLE_HANDLERS, MACHINE_HANDLERS } from './machine.ts';
import { type Handler, RpcError } from './rpc.ts';
import { events, healthCheck } from './watch.ts';

/** By path, since two services have a List. These are all that a node in maintenance serves. */
const ALWAYS: Record<string, Handler> = {
  '/machine.MachineService/ApplyConfiguration': applyConfiguration,
  '/cosi.resource.State/List': listResources,
  '/cosi.resource.State/Get': getResource,
  '/cosi.resource.State/Watch': watchResource,
};
const ONCE_CONFIGURED: Record<string, Handler> = {
  ...MACHINE_HANDLERS,
  ...LIFECYCLE_HANDLERS,
  ...ETCD_HANDLERS,
  Kubeconfig: kubeconfig,
  Events: events,
  HealthCheck: healthCheck,
};
const WRITES = /^(Apply|Bootstrap|Etcd(Remove|Leave|Forfeit|Recover)|Upgrade|Reset|Reboot|Shutdown)/;

/** The node that a client is connected to. */
export interface Connection {
  node: TalosNode;
  /** What the client dialled. */
  address: string;
  /** Made in maintenance, so without a client certificate. */
  insecure: boolean;
  /** The node's own address that it leads to. */
  local: string;
  drop(): void;
}

/** Control planes pass calls on to any node that trusts them. Workers answer for themselves only. */
function route({ node, insecure, address, local, drop }: Connection, target: string | undefined): TalosNode {
  const { names } = node;
  // An open connection outlives a firewall, but neither its address nor its route.
  const isCutOff = !names.includes(local) || !answersController(node, address);
  if (isCutOff) drop();
  const isOpen = insecure ? node.memory.phase === 'maintenance' : node.servesApi;
  if (isCutOff || !isOpen || node.talos.nodeOn(node.machine) !== node)
    throw new RpcError(status.UNAVAILABLE, 'transport is closing');
  if (!target || [...names, '127.0.0.1', 'localhost'].includes(target)) return node;
  if (!node.isControlPlane) throw new RpcError(status.PERMISSION_DENIED, 'no request forwarding');
  if (/^[^:]+:\d+$/.test(target)) throw new RpcError(status.INTERNAL, `invalid target "${target}"`);
  const goesBy = (peer: TalosNode): boolean =>
    peer.names.includes(target) ||
    (peer.settings.machine.certSANs.includes(target) &&
      peer.machine.hardware.nics.some((nic) => nic.publicAddress === target));
  const found = node.talos.configured().find((peer) => goesBy(peer) && peer.isUp && trustEachOther(node, peer));
  if (found && canConnect(node, found, PORTS.apid)) return found;
  const cause = `transport: Error while dialing: dial tcp ${target}:50000: connect: connection refused`;
  throw new RpcError(status.UNAVAILABLE, `connection error: desc = "${cause}"`);
}

/** Runs one call on one node, by way of the request log and the injected faults. */
export async function dispatch(
  connection: Connection,
  method: Method,
  target: string | undefined,
  request: object,
  signal: AbortSignal,
): Promise<object> {
  const { talos } = connection.node;
  const write = WRITES.test(method.name) && !('dryRun' in request && request.dryRun);
  const call = { service: 'talos', method: method.name, path: target ?? connection.address, write };
  const outcome = await talos.platform.core.calls.serve(call, async () => {
    const node = route(connection, target);
    const isServed = !connection.insecure || (node.minor >= 13 && method.name === 'Version');
    const handler =
      ALWAYS[method.path] ?? (isServed ? (ONCE_CONFIGURED[method.path] ?? ONCE_CONFIGURED[method.name]) : undefined);
    if (!handler) throw new RpcError(status.UNIMPLEMENTED, 'API is not implemented in maintenance mode');
    const gone = new AbortController();
    const abort = (): void => gone.abort();
    node.signals.once('closing', abort);
    signal.addEventListener('abort', () => {
      node.signals.off('closing', abort);
      abort();
    });
    const reply = await handler(node, request as never, gone.signal);
    if (write) talos.refresh();
    return reply;
  });
  if (outcome.kind === 'done') return outcome.value;
  if (outcome.kind === 'drop') {
    connection.drop();
    throw new RpcError(status.UNAVAILABLE, 'connection dropped');
  }
  throw new RpcError(
    outcome.status in status ? outcome.status : status.UNAVAILABLE,
    outcome.message ?? 'injected fault',
  );
}
