import { tellGuest } from '../qemu/hardware.ts';
import type { Firewall, World } from '../world.ts';
import { DATACENTER } from './scopes.ts';

/** Puts what a firewall now says in force, for each guest that it may concern. */
export function refilter(world: World, id: string): void {
  for (const vm of world.vms.values()) if (id === DATACENTER || id === vm.vmid) tellGuest(world, vm);
}

export function changeFirewall(world: World, id: string, change: Partial<Firewall>): void {
  world.firewalls.set(id, { ...world.firewallOf(id), ...change });
  refilter(world, id);
}
