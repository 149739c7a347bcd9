import { randomInt } from 'node:crypto';
import { fail } from '../api/errors.ts';
import type { Progress } from '../tasks.ts';
import { epochSeconds, type Vm, type World } from '../world.ts';
import { regenerate } from './cloud-init.ts';
import { guestId, hardwareOf } from './hardware.ts';
import { applyPending } from './pending.ts';
import { checkStartable } from './startable.ts';

export async function powerOn(world: World, vm: Vm, progress: Progress): Promise<void> {
  if (vm.config.template === '1') fail("you can't start a vm if it's a template");
  if (vm.running) fail(`VM ${vm.vmid} already running`);
  await applyPending(world, vm);
  checkStartable(world, vm, progress);
  regenerate(vm);
  if (vm.generated) progress.log('generating cloud-init ISO');
  vm.running = { since: epochSeconds(), pid: randomInt(1000, 4_000_000) };
  world.save(vm);
  world.guests.powerOn(hardwareOf(world, vm));
}

/** The process ends. Pending changes wait for the next start, unless the caller applies them. */
export function powerOff(world: World, vm: Vm): void {
  if (!vm.running) return;
  vm.running = undefined;
  vm.generated = undefined;
  world.save(vm);
  world.guests.powerOff(guestId(vm));
}

export async function shutDown(
  world: World,
  vm: Vm,
  progress: Progress,
  options: { timeout?: string; forceStop?: string },
): Promise<void> {
  const { running } = vm;
  if (!running) return;
  const patience = progress.wait('shutdownSecond', Number(options.timeout ?? 60));
  // A guest that is slower than the timeout still goes down in the end.
  const obeyed = world.guests.shutDown(guestId(vm)).then((reacted) => {
    if (reacted && vm.running === running) powerOff(world, vm);
    return reacted ? undefined : patience;
  });
  await Promise.race([obeyed, patience]);
  if (vm.running) {
    if (options.forceStop !== '1') fail('VM quit/powerdown failed - got timeout');
    progress.log('VM still running - terminating now with SIGTERM');
    powerOff(world, vm);
  }
  await applyPending(world, vm);
}
