import { blockDevices } from '../block.ts';
import { isRunning, STATIC_PODS } from '../components.ts';
import { hexId } from '../etcd.ts';
import { manifestsOf } from '../manifests.ts';
import type { TalosNode } from '../node.ts';
import { isPodReady, machineStatus, servicesOf } from '../status.ts';
import { volumesOf } from '../volumes.ts';

type Specs = Record<string, unknown>;

export interface Revision {
  version: number;
  at: number;
}

interface Kind {
  namespace: string;
  /** Beside the type's own name, singular and plural. */
  aliases?: string[];
  /** Paths into the spec, for talosctl's table. */
  columns?: string[];
  secret?: boolean;
  /** By id. Those that are undefined do not exist. */
  specs(node: TalosNode): Specs;
  /** How often a resource was written, and when last. Without it, each is as new as the question. */
  revision?(node: TalosNode, id: string): Revision | undefined;
}

const byId = <Item>(items: Item[], entry: (item: Item, index: number) => [string, unknown]): Specs =>
  Object.fromEntries(items.map(entry));

function extensions(node: TalosNode): Specs {
  const { schematic, version } = node.memory.image;
  const entries = node.extensions.map((name) => ({ name, version }));
  if (schematic) entries.push({ name: 'schematic', version: schematic });
  return byId(entries, (metadata, index) => [`${index}`, { image: `${index}.sqsh`, metadata }]);
}

function links(node: TalosNode): Specs {
  const nowhere = '00:00:00:00:00:00';
  return {
    bond0: {
      type: 'ether',
      kind: 'bond',
      hardwareAddr: '02:00:00:00:00:02',
      permanentAddr: '',
      operationalState: 'down',
    },
    ...byId(node.links, ({ name, alias, mac, nic, kind }) => {
      const state = { operationalState: nic.connected ? 'up' : 'down', linkState: nic.connected };
      const hardware = kind ? { permanentAddr: '' } : { permanentAddr: mac, driver: 'virtio_net' };
      return [name, { type: 'ether', kind, alias, hardwareAddr: mac, ...hardware, ...state }];
    }),
    lo: { type: 'loopback', kind: '', hardwareAddr: nowhere, permanentAddr: '', operationalState: 'unknown' },
  };
}

function addresses(node: TalosNode): Specs {
  const all = [...node.talos.addresses(node.machine), { link: 'lo', cidr: '127.0.0.1/8' }];
  return byId(all, ({ link, cidr }) => [
    `${link}/${cidr}`,
    {
      address: cidr,
      linkName: link,
      family: cidr.includes(':') ? 'inet6' : 'inet4',
      scope: link === 'lo' ? 'host' : 'global',
    },
  ]);
}

function systemDisk(node: TalosNode): Specs {
  const disk = blockDevices(node.machine.hardware).find(({ drive }) => drive.contentId === node.memory.systemDisk);
  return { 'system-disk': disk && { diskID: disk.id, devPath: disk.spec.dev_path } };
}

function etcdMembers(node: TalosNode): Specs {
  const member = node.talos.etcd.isHealthy(node) ? node.talos.etcd.membershipOf(node)?.member : undefined;
  return { local: member && { memberID: hexId(member.id) } };
}

function staticPods({ memory }: TalosNode): Specs {
  return byId([...STATIC_PODS], (name) => {
    const { spec, version } = memory.components?.[name] ?? {};
    const metadata = { name, namespace: 'kube-system', annotations: { 'talos.dev/config-version': `${version}` } };
    return [name, spec && { apiVersion: 'v1', kind: 'Pod', metadata, spec }];
  });
}

/** Talos has these from the kubelet. */
function staticPodStatuses(node: TalosNode): Specs {
  return byId(isRunning(node, 'kubelet') && node.memory.apiServer ? [...STATIC_PODS] : [], (name) => {
    const instance = node.memory.components?.[name]?.instance;
    const ready = isPodReady(node, name);
    const state = ready
      ? { running: {} }
      : { waiting: { reason: instance?.fault ? 'CrashLoopBackOff' : 'ContainerCreating' } };
    const spec = {
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
      containerStatuses: [{ name, ready, state, containerID: `containerd://${instance?.id}` }],
    };
    return [`kube-system/${name}-${node.nodeName}`, instance && spec];
  });
}

export const DEFINITIONS = 'ResourceDefinitions.meta.cosi.dev';

export const KINDS: Record<string, Kind> = {
  [DEFINITIONS]: { namespace: 'meta', aliases: ['rd'], specs: () => ({}) },
  'MachineConfigs.config.talos.dev': {
    namespace: 'config',
    aliases: ['mc', 'mcs'],
    secret: true,
    // A config that was only read from the disk is not listed as saved.
    specs: (node) => ({
      persistent: node.memory.hasSaved ? node.read('talos.config') : undefined,
      v1alpha1: node.memory.config,
    }),
  },
  'MachineStatuses.runtime.talos.dev': {
    namespace: 'runtime',
    columns: ['stage', 'status.ready'],
    specs: (node) => ({ machine: machineStatus(node) }),
  },
  'MachineTypes.config.talos.dev': {
    namespace: 'config',
    specs: ({ config }) => ({ 'machine-type': config?.machine.type ?? 'unknown' }),
  },
  'Versions.runtime.talos.dev': {
    namespace: 'runtime',
    columns: ['version'],
    specs: ({ memory }) => ({ version: { version: memory.image.version } }),
  },
  'PlatformMetadatas.talos.dev': {
    namespace: 'runtime',
    columns: ['platform'],
    specs: ({ memory }) => ({ platformmetadata: { platform: memory.image.platform } }),
  },
  'SecurityStates.talos.dev': {
    namespace: 'runtime',
    columns: ['secureBoot'],
    specs: (node) => ({ securitystate: { secureBoot: node.enforcesSecureBoot } }),
  },
  'Manifests.kubernetes.talos.dev': {
    namespace: 'controlplane',
    specs: (node) => (node.isControlPlane ? manifestsOf(node.settings) : {}),
  },
  'Disks.block.talos.dev': {
    namespace: 'runtime',
    columns: ['size', 'transport', 'model'],
    specs: ({ machine }) => ({
      loop0: { dev_path: '/dev/loop0', size: 77_594_624, readonly: true, cdrom: false, transport: '', model: '' },
      ...byId(blockDevices(machine.hardware), ({ id, spec }) => [id, spec]),
    }),
  },
  'SystemDisks.block.talos.dev': { namespace: 'runtime', columns: ['diskID'], specs: systemDisk },
  'VolumeStatuses.block.talos.dev': {
    namespace: 'runtime',
    columns: ['phase', 'location'],
    specs: (node) =>
      byId(volumesOf(node), ({ id, device, mountpoint }) => {
        const path = device?.spec.dev_path;
        const found = {
          phase: 'ready',
          location: `${path}1`,
          parentLocation: path,
          mountSpec: { targetPath: mountpoint },
        };
        return [id, device ? found : { phase: 'failed', location: '', errorMessage: 'no disks matched for volume' }];
      }),
  },
  'ExtensionStatuses.runtime.talos.dev': {
    namespace: 'runtime',
    aliases: ['extensions'],
    columns: ['metadata.name', 'metadata.version'],
    specs: extensions,
  },
  'Services.v1alpha1.talos.dev': {
    namespace: 'runtime',
    aliases: ['svc'],
    columns: ['running', 'healthy'],
    specs: (node) =>
      byId(
        servicesOf(node).filter(({ state }) => state === 'Running'),
        ({ id, healthy }) => [id, { running: true, healthy: healthy === true, unknown: healthy === undefined }],
      ),
    revision({ memory }, id) {
      const instance = memory.components?.kubelet?.instance;
      return id === 'kubelet' ? instance && { version: 1, at: instance.upAt } : undefined;
    },
  },
  'KubeletSpecs.kubernetes.talos.dev': {
    namespace: 'k8s',
    specs: ({ memory }) => ({ kubelet: memory.components?.kubelet?.spec }),
    revision: ({ memory: { components } }) =>
      components?.kubelet && { version: components.kubelet.version, at: components.kubelet.renderedAt },
  },
  'StaticPods.kubernetes.talos.dev': { namespace: 'k8s', specs: staticPods },
  'StaticPodStatuses.kubernetes.talos.dev': { namespace: 'k8s', aliases: ['podstatus'], specs: staticPodStatuses },
  'TimeStatuses.v1alpha1.talos.dev': {
    namespace: 'runtime',
    columns: ['synced'],
    specs: (node) => ({ node: { synced: node.talos.isClockSynced(node), epoch: 0, syncDisabled: false } }),
  },
  'EtcdMembers.etcd.talos.dev': { namespace: 'etcd', columns: ['memberID'], specs: etcdMembers },
  'HostnameStatuses.net.talos.dev': {
    namespace: 'network',
    aliases: ['hostname'],
    columns: ['hostname'],
    specs: ({ hostname }) => ({ hostname: { hostname, domainname: '' } }),
  },
  'LinkStatuses.net.talos.dev': {
    namespace: 'network',
    aliases: ['link', 'links'],
    columns: ['hardwareAddr', 'operationalState'],
    specs: links,
  },
  'AddressStatuses.net.talos.dev': {
    namespace: 'network',
    aliases: ['address', 'addresses'],
    columns: ['address', 'linkName'],
    specs: addresses,
  },
  'SystemInformations.hardware.talos.dev': {
    namespace: 'hardware',
    columns: ['uuid'],
    specs: ({ machine }) => ({
      systeminformation: { uuid: machine.hardware.uuid, manufacturer: 'QEMU', productName: 'ichor sandbox' },
    }),
  },
  'Infos.cluster.talos.dev': {
    namespace: 'cluster',
    columns: ['clusterId', 'clusterName'],
    specs: ({ config }) => ({
      current: config && { clusterId: config.cluster.id, clusterName: config.cluster.clusterName },
    }),
  },
};
