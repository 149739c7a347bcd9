import { messageOf } from '../../../common/errors.ts';
import { badParameters } from '../api/errors.ts';
import type { Properties } from '../api/fields.ts';
import type { Vm, World } from '../world.ts';
import { regenerate } from './cloud-init.ts';
import { canHotplug } from './config.ts';
import { dropAttachedFromUnused, releaseDrive } from './disks.ts';
import { isDrive, parseDrive } from './drives.ts';
import { tellGuest } from './hardware.ts';
import { plugsLive } from './hotplug.ts';

/** Puts one pending change in force. */
async function apply(world: World, vm: Vm, key: string): Promise<void> {
  const { config, pending, pendingDelete } = vm;
  const [old, value] = [config[key], pending[key]];
  if (isDrive(key) && old !== undefined && parseDrive(old).file !== parseDrive(value ?? 'none').file) {
    await releaseDrive(world, vm, old, pendingDelete[key] === 2);
  }
  if (value) config[key] = value;
  else delete config[key];
  delete pending[key];
  delete pendingDelete[key];
}

/** "Unchanged" is decided by comparing the text, so another spelling of the same value stays pending. */
function keysToApply({ config, pending, pendingDelete }: Vm): string[] {
  for (const key of Object.keys(pending)) if (pending[key] === config[key]) delete pending[key];
  for (const key of Object.keys(pendingDelete)) if (config[key] === undefined) delete pendingDelete[key];
  return [...Object.keys(pendingDelete), ...Object.keys(pending)];
}

/** For a VM whose process is not running. */
export async function applyPending(world: World, vm: Vm): Promise<void> {
  try {
    for (const key of keysToApply(vm)) await apply(world, vm, key);
    dropAttachedFromUnused(vm);
  } finally {
    world.save(vm);
  }
}

/** Tries these keys on a running VM. What it cannot take stays pending, and so does what fails. */
export async function hotplugPending(world: World, vm: Vm, touched: Set<string>): Promise<void> {
  const errors: Properties = {};
  for (const key of keysToApply(vm).filter((candidate) => touched.has(candidate))) {
    try {
      if (plugsLive(world, vm, key, vm.pending[key])) await apply(world, vm, key);
    } catch (error) {
      errors[key] = `hotplug problem - ${messageOf(error)}\n`;
    }
  }
  dropAttachedFromUnused(vm);
  if (canHotplug(vm.config, 'cloudinit')) regenerate(vm);
  world.save(vm);
  tellGuest(world, vm);
  if (Object.keys(errors).length > 0) badParameters(errors);
}
