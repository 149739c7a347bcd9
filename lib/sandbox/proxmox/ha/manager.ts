// The HA manager. It acts a while after it is asked, and tells nobody how that went.

import { ROOT } from '../access/caller.ts';
import type { Properties } from '../api/fields.ts';
import { vmLock } from '../locks.ts';
import { requireVm } from '../qemu/config.ts';
import { moveVm } from '../qemu/migration.ts';
import { powerOff, powerOn, shutDown } from '../qemu/power.ts';
import type { VmRequest } from '../qemu/vm-task.ts';
import type { Progress } from '../tasks.ts';
import type { Vm, World } from '../world.ts';
import { isUnderHa, nodesFor, sidOf } from './config.ts';

type Activity = NonNullable<ReturnType<World['haWork']['get']>>;

const wantsRunning = ({ state = 'started' }: Properties): boolean => state === 'started' || state === 'enabled';

function later(world: World, vm: Vm, activity: Activity, type: string, work: (progress: Progress) => unknown): void {
  const name = { node: vm.node, type, id: vm.vmid, owner: ROOT };
  const act = async (progress: Progress): Promise<void> => {
    await world.locks.holding(vmLock(vm.vmid), async () => {
      if (!world.vms.has(vm.vmid)) return;
      world.haWork.set(vm.vmid, activity);
      try {
        await work(progress);
      } finally {
        world.haWork.delete(vm.vmid);
      }
    });
  };
  world.tasks.start(name, act, 'haRound');
}

function request(world: World, vm: Vm, state: string): void {
  const resource = world.haResources.get(sidOf(vm.vmid));
  if (resource) world.haResources.set(sidOf(vm.vmid), { ...resource, state });
}

/** The config moves, and no disk with it. */
function recover(world: World, vm: Vm): void {
  const [node] = nodesFor(world, vm).best;
  const resource = world.haResources.get(sidOf(vm.vmid));
  if (!node || !resource || world.nodes.get(vm.node)?.online) return;
  powerOff(world, vm);
  world.save(Object.assign(vm, { node }));
  bringAbout(world, vm);
}

/** Works towards what the configuration asks of one VM. */
export function bringAbout(world: World, vm: Vm): void {
  const wanted = (): Properties | undefined =>
    isUnderHa(world, vm.vmid) ? world.haResources.get(sidOf(vm.vmid)) : undefined;
  const resource = wanted();
  if (!world.haManagerRuns || !resource) return;
  if (!world.nodes.get(vm.node)?.online) {
    if (resource.state !== 'disabled') later(world, vm, 'recovery', 'hafence', () => recover(world, vm));
    return;
  }
  const { allowed, best } = nodesFor(world, vm);
  const stays = (resource.failback === '0' ? allowed : best).includes(vm.node);
  if (wantsRunning(resource) && !vm.running) {
    later(world, vm, 'request_start', 'qmstart', (progress) => {
      return wantsRunning(wanted() ?? { state: 'ignored' }) && !vm.running && powerOn(world, vm, progress);
    });
  } else if (!wantsRunning(resource) && vm.running) {
    later(world, vm, 'request_stop', 'qmshutdown', (progress) => shutDown(world, vm, progress, { forceStop: '1' }));
  } else if (vm.running && !stays && best[0]) {
    later(world, vm, 'migrate', 'qmigrate', (progress) => {
      const now = nodesFor(world, vm).best;
      return (
        now[0] && !now.includes(vm.node) && moveVm(world, vm, { target: now[0], 'with-local-disks': '1' }, progress)
      );
    });
  }
}

export function bringAllAbout(world: World): void {
  for (const vm of world.vms.values()) bringAbout(world, vm);
}

const ORDERS = {
  start(world: World, vm: Vm): void {
    request(world, vm, 'started');
    bringAbout(world, vm);
  },
  stop(world: World, vm: Vm, { timeout = '60' }: Order): void {
    if (!world.haManagerRuns) return;
    later(world, vm, 'request_stop', 'qmshutdown', (progress) => {
      request(world, vm, 'stopped');
      return timeout === '0' ? powerOff(world, vm) : shutDown(world, vm, progress, { timeout, forceStop: '1' });
    });
  },
  migrate(world: World, vm: Vm, { target = '' }: Order): void {
    if (!world.haManagerRuns || !nodesFor(world, vm).allowed.includes(target)) return;
    later(world, vm, 'migrate', 'qmigrate', async (progress) => {
      await moveVm(world, vm, { target, 'with-local-disks': '1' }, progress);
      bringAbout(world, vm);
    });
  },
};

interface Order {
  timeout?: string;
  target?: string;
}

/** For a VM under HA, the API only files a request. Gives the task that does so, or undefined for any other VM. */
export function askManager(
  { world, caller, params }: VmRequest,
  verb: keyof typeof ORDERS,
  order: Order = {},
): string | undefined {
  const { node, vmid: id } = params;
  if (!isUnderHa(world, id)) return undefined;
  return world.tasks.start({ node, type: `ha${verb}`, id, owner: caller.id }, (progress) => {
    progress.log(`Requesting HA ${verb} for VM ${id}`);
    ORDERS[verb](world, requireVm(world, params), order);
  });
}
