import { randomUUID } from 'node:crypto';
import { fail, flatten } from '../api/errors.ts';
import { flag, integer, oneOf, type Properties, required, text } from '../api/fields.ts';
import { dnsName, nodeName, poolId, storageId, vmid } from '../api/formats.ts';
import { allOf, either, needs, type Request, route } from '../api/route.ts';
import { requireNode } from '../cluster/nodes.ts';
import { vmLock } from '../locks.ts';
import { parseVolid, printSize } from '../storage/names.ts';
import { kindOf, requireImageStorage, type Storage } from '../storage/storages.ts';
import type { Volume } from '../storage/volumes.ts';
import type { Progress } from '../tasks.ts';
import type { Vm, World } from '../world.ts';
import { findVm, onVm, requireUnlocked, type VmAddress } from './config.ts';
import { complete, forkWorker, requirePoolExists, reserve } from './create.ts';
import { cloudInitOrder, formatFor } from './disks.ts';
import { type Drive, drivesOf, hasVolume, isCdrom, isCloudInit, isFirmware, isUnused, printDrive } from './drives.ts';
import { optionsOf } from './keys.ts';
import { nicsOf, printNic } from './nics.ts';
import { requireDeviceAccess } from './permissions.ts';

type CloneRequest = Request<VmAddress & { newid: string } & Record<string, string | undefined>>;

interface Copy {
  key: string;
  drive: Drive;
  source: Volume;
  storage: Storage;
  linked: boolean;
}

const params = {
  newid: required(vmid),
  name: dnsName,
  description: text,
  pool: poolId,
  full: flag,
  storage: storageId,
  format: oneOf('raw qcow2 vmdk'),
  target: nodeName,
  bwlimit: integer(0),
};
const allow = allOf(
  onVm('VM.Clone'),
  either(needs('/vms/{newid}', 'VM.Allocate'), needs('/pool/{pool}', 'VM.Allocate')),
);

function copiesOf({ world, caller, params: given }: CloneRequest, vm: Vm): Copy[] {
  const full = (given.full ?? (vm.config.template === '1' ? '0' : '1')) === '1';
  const extra = ['storage', 'format'].find((key) => given[key] !== undefined);
  if (!full && extra) fail(`parameter '${extra}' not allowed for linked clones`);
  const disks = drivesOf(vm.config).filter(([, drive]) => hasVolume(drive) && (!isCdrom(drive) || isCloudInit(drive)));
  return disks.map(([key, drive]) => {
    const { storage: home, name } = parseVolid(world, drive.file);
    const storage = requireImageStorage(world, vm.node, given.storage ?? home.storage);
    const linked = !full && !isCloudInit(drive);
    caller.require(`/storage/${storage.storage}`, 'Datastore.AllocateSpace');
    if (linked && !(name.startsWith('base-') && kindOf(home).linkedClones)) {
      fail(`Linked clone feature is not supported for '${drive.file}' (${key})`);
    }
    if ((given.target ?? vm.node) !== vm.node && !(home.shared && storage.shared)) {
      fail(`can't clone VM to node '${given.target}' (VM uses local storage)`);
    }
    return { key, drive, source: world.volumes.require(vm.node, drive.file), storage, linked };
  });
}

/** Everything is inherited but the machine's identity, its unused disks and what is pending. */
function inherited({ vmid: id, config }: Vm, given: CloneRequest['params']): Properties {
  const kept = Object.entries(config).filter(([key]) => !isUnused(key) && key !== 'template' && key !== 'parent');
  const smbios = Object.entries({ ...optionsOf('smbios1', config.smbios1), uuid: randomUUID() });
  return {
    ...Object.fromEntries(kept),
    ...Object.fromEntries(nicsOf(config).map(([key, nic]) => [key, printNic({ ...nic, macaddr: undefined })])),
    ...(config.vmgenid && { vmgenid: randomUUID() }),
    ...(given.description?.trimEnd() && { description: given.description.trimEnd() }),
    smbios1: smbios.map((pair) => pair.join('=')).join(','),
    name: given.name ?? `Copy-of-VM-${config.name ?? id}`,
  };
}

async function copyDrive(
  world: World,
  clone: Vm,
  copy: Copy,
  wanted: string | undefined,
  progress: Progress,
  made: Volume[],
): Promise<string> {
  const { key, drive, source, storage, linked } = copy;
  progress.log(`create ${linked ? 'linked' : 'full'} clone of drive ${key} (${drive.file})`);
  const content = isCloudInit(drive)
    ? cloudInitOrder(clone.vmid, storage)
    : { source, linked, size: source.size, format: formatFor(storage, linked ? 'qcow2' : (wanted ?? source.format)) };
  const volume = await world.volumes.allocate({ node: clone.node, vmid: clone.vmid, storage, ...content });
  made.push(volume);
  if (!linked && !isCloudInit(drive) && !isFirmware(key)) await progress.wait('diskCopy');
  return printDrive({ ...drive, file: volume.volid, size: printSize(volume.size) });
}

function begin(request: CloneRequest, release: () => void): string {
  const { world, caller, params: given } = request;
  const { node, newid, target = node } = given;
  const vm = findVm(world, given) ?? fail(`unable to find configuration file for VM ${given.vmid} on node '${node}'`);
  requireUnlocked(vm);
  for (const [key, value] of Object.entries(vm.config)) requireDeviceAccess(caller, key, value);
  if (world.vms.has(newid)) fail(`unable to create VM ${newid}: config file already exists`);
  const copies = copiesOf(request, vm);
  const config = inherited(vm, given);
  // The clone stays on the source's node until its disks are copied.
  const clone = reserve(world, node, newid, { lock: 'clone', description: ' qmclone temporary file' });
  const name = { node, type: 'qmclone', id: vm.vmid, owner: caller.id };
  forkWorker(world, name, clone);
  if (world.firewalls.has(vm.vmid)) world.firewalls.set(newid, structuredClone(world.firewallOf(vm.vmid)));
  if (world.aliases.has(vm.vmid)) world.aliases.set(newid, world.aliases.get(vm.vmid) ?? []);
  return world.tasks.start(name, async (progress) => {
    progress.log(`creating a clone of VM ${vm.vmid} with ID ${newid}`);
    await complete(world, clone, given.pool, async (made) => {
      for (const copy of copies) config[copy.key] = await copyDrive(world, clone, copy, given.format, progress, made);
      clone.node = target;
      return config;
    })
      .catch((error) => fail(`clone failed: ${flatten(error)}`))
      .finally(release);
  });
}

export const cloneRoutes = [
  route('POST /nodes/{node}/qemu/{vmid}/clone', { allow, params }, async (request) => {
    const { world, params: given } = request;
    requirePoolExists(world, given.pool);
    if (given.target) requireNode(world, given.target);
    if (given.storage) requireImageStorage(world, given.node, given.storage);
    // Many may clone a stopped VM at once, and none waits long.
    const options = { shared: !findVm(world, given)?.running, timeout: world.timing.ms('cloneLockTimeout') };
    const release = await world.locks.acquire(vmLock(given.vmid), options);
    try {
      return begin(request, release);
    } catch (error) {
      release();
      throw error;
    }
  }),
];
