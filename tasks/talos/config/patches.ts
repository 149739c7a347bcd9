import { isMapping, valueAt } from '../../../lib/common/values.ts';
import { IchorError, isUnknown, type Vars } from '../../../lib/sdk/index.ts';
import { minorOf } from '../cluster/versions.ts';
import { macOf } from './network.ts';
import type { ConfigParams } from './params.ts';

/** From this contract on, the host name has a document of its own, which conflicts with the old field. */
const HOSTNAME_DOCUMENT_SINCE = 12;

function hostname({ name }: ConfigParams, contract: string): Vars {
  return minorOf(contract) >= HOSTNAME_DOCUMENT_SINCE
    ? { apiVersion: 'v1alpha1', kind: 'HostnameConfig', auto: 'off', hostname: name }
    : { machine: { network: { hostname: name } } };
}

/** Neither form touches what a disk already holds. */
function dataMount({ disk, mount }: { disk?: string | null; mount?: string | null }): Vars | undefined {
  if (!mount) return undefined;
  if (!disk) throw new IchorError(`there is no data disk to mount at ${mount}`, { hint: 'Give the machine one.' });
  const name = /^\/var\/mnt\/([a-z\d-]+)$/i.exec(mount)?.[1];
  if (name !== undefined) {
    const match = `!system_disk && (disk.dev_path == "${disk}" || "${disk}" in disk.symlinks)`;
    const provisioning = { diskSelector: { match }, minSize: '512MiB', grow: true };
    return { apiVersion: 'v1alpha1', kind: 'UserVolumeConfig', name, provisioning };
  }
  // User volumes can only be under /var/mnt, and the kubelet sees nothing else unless it is told.
  const bind = { destination: mount, source: mount, type: 'bind', options: ['bind', 'rshared', 'rw'] };
  return {
    machine: { disks: [{ device: disk, partitions: [{ mountpoint: mount }] }], kubelet: { extraMounts: [bind] } },
  };
}

export const BALANCER_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
/** The first contract that gives control planes that label. */
const BALANCER_LABEL_SINCE = 8;

/** Whether the label is left to ichor, on a control plane that takes the workloads. Deleting it twice would fail. */
export function mayServeBalancers(params: ConfigParams, documents: readonly unknown[]): boolean {
  const decides = (document: unknown): boolean => {
    const labels = valueAt(document, ['machine', 'nodeLabels']);
    return isMapping(labels) && (BALANCER_LABEL in labels || '$patch' in labels);
  };
  return params.role === 'controlplane' && params.schedule_on_control_planes && !documents.some(decides);
}

/** What the parameters come to, apart from the network. Each is a patch of its own, and the user's follow. */
export function ownPatches(params: ConfigParams, contract: string, servesBalancers: boolean): Vars[] {
  const schedulable = params.role === 'controlplane' && params.schedule_on_control_planes;
  const dropsLabel = servesBalancers && minorOf(contract) >= BALANCER_LABEL_SINCE;
  return [
    hostname(params, contract),
    ...[{ disk: params.data_disk, mount: params.data_mount }, ...params.data_disks].map(dataMount),
    schedulable ? { cluster: { allowSchedulingOnControlPlanes: true } } : undefined,
    dropsLabel ? { machine: { nodeLabels: { [BALANCER_LABEL]: { $patch: 'delete' } } } } : undefined,
  ].filter((document) => document !== undefined);
}

/** Whether the config hangs on a MAC that is not known yet. */
export function awaitsMac(params: ConfigParams): boolean {
  const { mac, ip, ip6, vip, role, nics } = params;
  const isAddressed = Boolean(ip || ip6 || (vip && role === 'controlplane'));
  return (isUnknown(mac) && isAddressed) || Object.keys(nics).some((name) => isUnknown(macOf(params, name)));
}
