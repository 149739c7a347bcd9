// The two calls that last: events, and the health check.
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { isReady } from '../../kubernetes/cluster.ts';
import { trustEachOther } from '../contact.ts';
import { registrationOf, servesKubernetes } from '../kubelet.ts';
import type { TalosNode } from '../node.ts';
import { codec } from '../proto.ts';
import { machineStatus } from '../status.ts';
import { millisecondsOf, requireControlPlane, type Time } from './rpc.ts';

const STAGES = [
  'unknown',
  'booting',
  'installing',
  'maintenance',
  'running',
  'rebooting',
  'shutting down',
  'resetting',
  'upgrading',
];

export function events(
  node: TalosNode,
  { tailEvents }: { tailEvents: number },
  signal: AbortSignal,
): AsyncIterable<object> {
  const stream = new PassThrough({ objectMode: true });
  const send = (name: string, event: object, actorId?: string): void => {
    stream.write({ data: { typeUrl: `talos/runtime/machine.${name}`, value: codec(name).serialize(event) }, actorId });
  };
  let last = tailEvents === 0 ? JSON.stringify(machineStatus(node)) : '';
  const onChange = (): void => {
    const current = machineStatus(node);
    if (JSON.stringify(current) === last) return;
    last = JSON.stringify(current);
    send('MachineStatusEvent', { ...current, stage: STAGES.indexOf(current.stage) });
  };
  const onTask = (task: string) => send('TaskEvent', { task }, node.memory.actorId);
  const onFailure = (message: string) =>
    send('SequenceEvent', { sequence: 'reset', error: { code: 0, message } }, node.memory.actorId);

  stream.write({});
  onChange();
  node.talos.signals.on('change', onChange);
  node.signals.on('task', onTask).on('failure', onFailure);
  signal.addEventListener('abort', () => {
    node.talos.signals.off('change', onChange);
    node.signals.off('task', onTask).off('failure', onFailure);
    stream.end();
  });
  return stream;
}

interface HealthRequest {
  waitTimeout: Time | null;
  clusterInfo: { controlPlaneNodes: string[]; workerNodes: string[] } | null;
}

/** Each check gives what is still wrong. */
function checks(node: TalosNode, { clusterInfo }: HealthRequest): Record<string, () => string[]> {
  const { talos } = node;
  const members = () => talos.etcd.membershipOf(node)?.cluster.members ?? [];
  const objects = () => registrationOf(node)?.cluster.data.nodes ?? [];
  const peers = () => talos.configured().filter((peer) => peer.isUp && trustEachOther(node, peer));
  const given = [...(clusterInfo?.controlPlaneNodes ?? []), ...(clusterInfo?.workerNodes ?? [])];
  const discovered = (isWanted: (peer: TalosNode) => boolean) =>
    peers()
      .filter(isWanted)
      .map(({ address }) => address);
  const controlPlanes = () =>
    given.length > 0 ? (clusterInfo?.controlPlaneNodes ?? []) : discovered((peer) => peer.isControlPlane);
  const all = () => (given.length > 0 ? given : discovered(() => true));
  const failing = (addresses: string[], isWell: (peer: TalosNode) => unknown): string[] =>
    addresses.filter((address) => !peers().some((peer) => peer.names.includes(address) && isWell(peer)));
  const strangers = (found: { address: string }[], known: string[]): string[] =>
    found.map(({ address }) => address).filter((address) => !known.includes(address));
  const clusterOf = (peer: TalosNode) => talos.etcd.membershipOf(peer)?.cluster;
  return {
    'etcd to be healthy': () => failing(controlPlanes(), (peer) => talos.etcd.isHealthy(peer)),
    'etcd members to be consistent across nodes': () =>
      failing(controlPlanes(), (peer) => clusterOf(peer) === clusterOf(node)),
    'etcd members to be control plane nodes': () => strangers(members(), controlPlanes()),
    'apid to be ready': () => failing(all(), () => true),
    'all nodes to finish boot sequence': () => failing(all(), (peer) => machineStatus(peer).stage === 'running'),
    'all k8s nodes to report': () => [
      ...failing(all(), registrationOf),
      ...strangers(
        objects().map(({ kubelet }) => kubelet),
        all(),
      ),
    ],
    'all control plane components to be ready': () => failing(controlPlanes(), servesKubernetes),
    'all k8s nodes to report ready': () =>
      objects().flatMap((object) => (isReady(object) ? [] : [object.kubelet.name])),
    'all k8s nodes to report schedulable': () =>
      objects().flatMap(({ spec, kubelet }) => (spec.unschedulable ? [kubelet.name] : [])),
  };
}

export async function* healthCheck(
  node: TalosNode,
  request: HealthRequest,
  signal: AbortSignal,
): AsyncGenerator<object> {
  requireControlPlane(node, 'health check');
  const deadline = Date.now() + (millisecondsOf(request.waitTimeout) || 1_200_000);
  for (const [name, check] of Object.entries(checks(node, request))) {
    let said = '';
    for (let wrong = check(); wrong.length > 0; wrong = check()) {
      if (signal.aborted) return;
      if (said !== `${wrong}`) yield { message: `waiting for ${name}: not yet on [${wrong.join(' ')}]` };
      said = `${wrong}`;
      if (Date.now() > deadline) throw new Error('context deadline exceeded');
      await once(node.talos.signals, 'change', { signal: AbortSignal.timeout(250) }).catch(() => undefined);
    }
    yield { message: `waiting for ${name}: OK` };
  }
}
