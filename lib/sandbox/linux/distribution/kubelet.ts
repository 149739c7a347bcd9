import type { KubeCluster, Kubelet } from '../../kubernetes/cluster.ts';
import type { LinuxGuest } from '../guest.ts';
import type { Daemon } from './daemon.ts';

export function reportOf(guest: LinuxGuest, daemon: Daemon, hasNetwork: boolean): Kubelet {
  const { linux, machine, memory } = guest;
  const settlesAt = (daemon.joinedAt ?? Date.now()) + linux.platform.core.timing.ms('nodeReady');
  return {
    name: daemon.node,
    guest: machine.hardware.name,
    address: daemon.settings['node-ip'] ?? guest.address,
    version: daemon.version,
    osImage: 'Ubuntu 24.04 LTS',
    bootId: memory.bootId,
    uuid: machine.hardware.uuid,
    controlPlane: daemon.role === 'server',
    ready: linux.isDue(settlesAt) && hasNetwork,
  };
}

/** The labels and taints of config.yaml only apply to a Node that is new. */
export function register(cluster: KubeCluster, kubelet: Kubelet, { settings }: Daemon, inEtcd: boolean): void {
  const isNew = !cluster.node(kubelet.name);
  const taints = settings['node-taint'].map((text) => {
    const [, key = '', value, effect = ''] = /^([^=:]*)(?:=([^:]*))?:?(.*)$/.exec(text) ?? [];
    return { key, value, effect };
  });
  cluster.register(kubelet, taints);
  const node = cluster.node(kubelet.name);
  const roles = [...(kubelet.controlPlane ? ['control-plane'] : []), ...(inEtcd ? ['etcd'] : [])];
  const labels = [
    ...roles.map((role) => [`node-role.kubernetes.io/${role}`, 'true']),
    ...(isNew ? settings['node-label'].map((text) => text.split('=')) : []),
  ];
  if (node) cluster.change(node, { labels: { ...node.labels, ...Object.fromEntries(labels) } });
}
