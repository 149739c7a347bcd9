import { randomUUID } from 'node:crypto';
import { fail, flatten, forbid } from '../api/errors.ts';
import { flag, integer, type Properties, required, since9 } from '../api/fields.ts';
import { poolId, storageId, vmid as vmidField } from '../api/formats.ts';
import { route } from '../api/route.ts';
import { requireTagAccess } from '../cluster/tag-access.ts';
import { sidOf } from '../ha/config.ts';
import { vmLock } from '../locks.ts';
import type { Volume } from '../storage/volumes.ts';
import type { Progress, TaskName } from '../tasks.ts';
import { NO_WORKER } from '../tasks.ts';
import { epochSeconds, type Vm, type World } from '../world.ts';
import { defaultBootOrder, printBootOrder } from './config.ts';
import { provideDrive } from './disks.ts';
import { drivesOf } from './drives.ts';
import { CONFIG_FIELDS } from './keys.ts';
import { checkOn, requireKeyAccess, requireStorageAccess } from './permissions.ts';
import { startVm } from './power-routes.ts';
import { requireBalloonFits, settingsOf } from './settings.ts';

const QEMU_VERSIONS = { 8: '9.2.0', 9: '10.1.2' };
const params = {
  ...CONFIG_FIELDS,
  vmid: required(vmidField),
  pool: poolId,
  start: flag,
  'ha-managed': since9(flag),
  storage: storageId,
  bwlimit: integer(0),
};

export function requirePoolExists(world: World, pool: string | undefined): void {
  if (pool && !world.pools.has(pool)) forbid(`pool '${pool}' does not exist`);
}

/** Takes the id with a config that only says why it is locked. */
export function reserve(world: World, node: string, vmid: string, config: Properties): Vm {
  const vm: Vm = { vmid, node, type: 'qemu', config, pending: {}, pendingDelete: {}, unfinished: true };
  world.save(vm);
  return vm;
}

/** The config is written before the worker is forked, and nothing takes it back if that fails. */
export function forkWorker(world: World, name: TaskName, reserved: Vm): void {
  if (!world.tasks.losesWorker(name)) return;
  world.save(Object.assign(reserved, { unfinished: undefined }));
  fail(NO_WORKER);
}

/** Gives a reserved VM its config, or else frees what was made for it and gives the id back. */
export async function complete(
  world: World,
  vm: Vm,
  pool: string | undefined,
  build: (made: Volume[]) => Promise<Properties>,
): Promise<void> {
  const made: Volume[] = [];
  try {
    const config = await build(made);
    world.save(Object.assign(vm, { config, pool, unfinished: undefined }));
  } catch (error) {
    for (const volume of made) world.volumes.discard(volume);
    world.vms.delete(vm.vmid);
    throw error;
  }
}

/** Windows does not take kindly to a machine that changes under it. */
function pinnedMachine({ major }: World, { ostype = '', machine = 'pc' }: Properties): Properties {
  if (!ostype.startsWith('w') || !['pc', 'q35'].includes(machine)) return {};
  return { machine: `pc-${machine === 'pc' ? 'i440fx' : machine}-${QEMU_VERSIONS[major].replace(/\.\d+$/, '')}` };
}

async function configOf(
  world: World,
  vm: Vm,
  settings: Properties,
  progress: Progress,
  made: Volume[],
): Promise<Properties> {
  const config = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== ''));
  const drives: Properties = {};
  // In the order of their keys, so the EFI disk gets the first number.
  for (const entry of drivesOf(settings).sort(([a], [b]) => (a < b ? -1 : 1))) {
    drives[entry[0]] = await provideDrive(world, { ...vm, config: drives }, entry, progress, made);
  }
  return {
    boot: printBootOrder(defaultBootOrder(settings)),
    smbios1: `uuid=${randomUUID()}`,
    ...config,
    ...drives,
    ...pinnedMachine(world, config),
    vmgenid: (config.vmgenid ?? '1') === '1' ? randomUUID() : (config.vmgenid ?? ''),
    meta: `creation-qemu=${QEMU_VERSIONS[world.major]},ctime=${epochSeconds()}`,
  };
}

export const createRoutes = [
  route('POST /nodes/{node}/qemu', { params }, (request) => {
    const { world, caller } = request;
    const { node, vmid, pool, start } = request.params;
    requirePoolExists(world, pool);
    if (!caller.has(`/vms/${vmid}`, 'VM.Allocate') && !(pool && caller.has(`/pool/${pool}`, 'VM.Allocate'))) forbid();
    const settings = settingsOf(request.params, { tidyTags: world.major === 9 });
    const check = checkOn(caller, vmid, pool);
    requireStorageAccess(world, caller, node, settings);
    for (const [key, value] of Object.entries(settings)) requireKeyAccess(caller, check, key, value);
    // Tags are checked before the VM joins its pool.
    if (settings.tags && world.major === 9) caller.require(`/vms/${vmid}`, 'VM.Config.Options');
    requireTagAccess(world, caller, undefined, settings.tags);
    if (start === '1') check('VM.PowerMgmt');
    requireBalloonFits(settings);
    const taken = world.vms.get(vmid);
    if (taken)
      fail(
        `unable to create VM ${vmid} - ${taken.type === 'lxc' ? 'CT' : 'VM'} ${vmid} already exists on node '${taken.node}'`,
      );

    const vm = reserve(world, node, vmid, { lock: 'create' });
    const name = { node, type: 'qmcreate', id: vmid, owner: caller.id };
    forkWorker(world, name, vm);
    const work = async (progress: Progress): Promise<void> => {
      const build = (made: Volume[]): Promise<Properties> =>
        world.locks.holding(vmLock(vmid), () => configOf(world, vm, settings, progress, made));
      await complete(world, vm, pool, build).catch((error) => fail(`unable to create VM ${vmid} - ${flatten(error)}`));
      if (request.params['ha-managed'] === '1') {
        world.haResources.set(sidOf(vmid), { sid: sidOf(vmid), type: 'vm', state: 'stopped' });
      }
      if (start !== '1') return;
      // The start is a task of its own, whose failure this one never hears of.
      progress.log('Execute autostart');
      startVm(request);
    };
    return world.tasks.start(name, work, 'vmCreate');
  }),
];
