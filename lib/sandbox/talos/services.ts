import { renderComponents } from './components.ts';
import { authoritiesOf } from './config.ts';
import { canConnect, judgeContact } from './contact.ts';
import { startFault } from './faults.ts';
import { PORTS } from './firewall.ts';
import { runKubelets, servesKubernetes } from './kubelet.ts';
import { delay, joinableBy } from './lifecycle.ts';
import type { TalosNode, TalosSystem } from './node.ts';
import { servicesDown } from './status.ts';
import { provisionVolumes, volumesOf } from './volumes.ts';

const CONTROL_PLANE_MIB = 2048;

function runControlPlane(node: TalosNode): void {
  const { etcd, platform } = node.talos;
  const { memory, machine } = node;
  if (machine.hardware.memoryMiB < CONTROL_PLANE_MIB) {
    if (!machine.problem) platform.machines.setProblem(machine, 'out of memory: a control plane needs 2 GiB');
  } else if (memory.etcd) {
    if (!memory.apiServer && etcd.isHealthy(node)) node.begin('apiServerStarted', delay(node, 'kubernetesApiStart'));
  } else if (startFault('etcd', node.settings.cluster.etcd)) {
    // Its settings are read as it starts, and at no other time.
    if (!machine.problem) platform.machines.setProblem(machine, 'etcd refuses its settings');
  } else if (node.read('talos.etcd')) {
    node.begin('etcdStarted', Math.max(0, delay(node, 'etcdStart') - delay(node, 'etcdImagePull')));
  } else if (memory.bootstrap || joinableBy(node)) {
    node.begin('etcdPulled', delay(node, 'etcdImagePull'));
  }
}

/** Before the bootstrap, only the discovery service and the endpoint's own host lead a worker to a control plane. */
function finds({ settings: { cluster } }: TalosNode, server: TalosNode): boolean {
  const host = new URL(cluster.controlPlane.endpoint).hostname.replace(/^\[|\]$/g, '');
  return Boolean(cluster.discovery.enabled) || server.names.includes(host) || servesKubernetes(server);
}

/** A worker asks again whenever its own authorities change, and accepts whichever the control plane then does. */
function fetchCertificate(worker: TalosNode, servers: TalosNode[]): void {
  const own = authoritiesOf(worker.settings.machine);
  if (worker.memory.trust?.asked === own.join()) return;
  const server = servers.find(
    (node) => own.includes(node.issuer?.cert ?? '') && finds(worker, node) && canConnect(worker, node, PORTS.trustd),
  );
  if (server) worker.remember({ issuer: server.issuer, trust: { accepted: server.trusted, asked: own.join() } });
}

/** Starts whatever can start, now that something has changed. */
export function runServices(talos: TalosSystem): void {
  for (const node of talos.configured()) renderComponents(node);
  const nodes = talos.configured().filter((node) => node.isUp);
  judgeContact(nodes);
  talos.etcd.elect();
  for (const node of nodes) provisionVolumes(node);
  const mounted = nodes.filter((node) => volumesOf(node).every(({ required, device }) => device || !required));
  const servers = nodes.filter(({ isControlPlane }) => isControlPlane);
  for (const node of nodes) if (!node.isControlPlane) fetchCertificate(node, servers);
  for (const node of mounted) {
    if (node.isControlPlane && talos.isClockSynced(node)) runControlPlane(node);
    if (!node.memory.started && node.issuer && servicesDown(node).length === 0) node.remember({ started: true });
  }
  runKubelets(talos, mounted);
}
