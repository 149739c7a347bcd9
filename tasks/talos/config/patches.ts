import { isIPv6 } from 'node:net';
import { parseDocuments } from '../../../lib/clients/talos/index.ts';
import { isMapping } from '../../../lib/common/values.ts';
import { IchorError, isUnknown, type ReadContext, type Vars } from '../../../lib/sdk/index.ts';
import { known } from '../cluster/members.ts';
import { minorOf } from '../cluster/versions.ts';
import type { ConfigParams } from './params.ts';

/** From this contract on, the host name has a document of its own, which conflicts with the old field. */
const HOSTNAME_DOCUMENT_SINCE = 12;

function hostname({ name }: ConfigParams, contract: string): Vars {
  return minorOf(contract) >= HOSTNAME_DOCUMENT_SINCE
    ? { apiVersion: 'v1alpha1', kind: 'HostnameConfig', auto: 'off', hostname: name }
    : { machine: { network: { hostname: name } } };
}

function network({ role, mac, ip, gateway, vip, nameservers }: ConfigParams): Vars | undefined {
  const shared = role === 'controlplane' && vip;
  const routes = gateway ? [{ network: isIPv6(gateway) ? '::/0' : '0.0.0.0/0', gateway }] : undefined;
  const link = {
    deviceSelector: known(mac) ? { hardwareAddr: mac } : { physical: true },
    ...(ip ? { dhcp: false, addresses: [ip], routes } : { dhcp: true }),
    ...(shared && { vip: { ip: shared } }),
  };
  const settings = { ...((ip || shared) && { interfaces: [link] }), ...(nameservers?.length && { nameservers }) };
  return Object.keys(settings).length > 0 ? { machine: { network: settings } } : undefined;
}

/** Neither form touches what a disk already holds. */
function dataMount({ data_disk: disk, data_mount: mount }: ConfigParams): Vars | undefined {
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

async function readSecretPatch(ctx: ReadContext, name: string): Promise<string> {
  const secrets = await ctx.secrets();
  const text = await secrets.read(name);
  if (text !== undefined) return text;
  throw new IchorError(`the patch ${secrets.location(name)} is missing`, { hint: 'Restore it from your backup.' });
}

async function userPatch(ctx: ReadContext, patch: ConfigParams['patches'][number], index: number): Promise<unknown[]> {
  const [, file, secret] = (typeof patch === 'string' && /^(?:@(.+)|secret:(\S+))$/.exec(patch)) || [];
  const what = file ?? secret ?? `patch ${index + 1}`;
  const text = secret ? await readSecretPatch(ctx, secret) : file ? ctx.readText(ctx.findFile(file)) : patch;
  const documents = (typeof text === 'string' ? parseDocuments(text, what) : [text]).flat();
  if (documents.some((document) => isMapping(document) && 'op' in document)) {
    throw new IchorError(`${what} is a JSON 6902 patch, which Talos cannot apply to a config of several documents`, {
      hint: 'Write it as a merge patch: a part of the machine config, with "$patch: delete" to remove a key.',
    });
  }
  if (!documents.every(isMapping)) {
    throw new IchorError(`${what} is not a mapping`, { hint: 'To read a patch from a file, write "@FILE".' });
  }
  return documents.filter((document) => Object.keys(document).length > 0);
}

/** All the patches of one node, in order, each a list of documents. */
export async function patchesFor(ctx: ReadContext, params: ConfigParams, contract: string): Promise<unknown[][]> {
  const schedulable = params.role === 'controlplane' && params.schedule_on_control_planes;
  const own = [
    hostname(params, contract),
    network(params),
    dataMount(params),
    schedulable ? { cluster: { allowSchedulingOnControlPlanes: true } } : undefined,
  ];
  return [
    ...own.map((document) => (document ? [document] : [])),
    ...(await Promise.all(params.patches.map((patch, index) => userPatch(ctx, patch, index)))),
  ].filter((documents) => documents.length > 0);
}

/** Whether the config hangs on a MAC that is not known yet. */
export function awaitsMac({ mac, ip, vip, role }: ConfigParams): boolean {
  return isUnknown(mac) && Boolean(ip || (vip && role === 'controlplane'));
}
