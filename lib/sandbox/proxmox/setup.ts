import { ROOT } from './access/caller.ts';
import { hashPassword, replaceTicketKey } from './access/login.ts';
import { newUser } from './access/users.ts';
import { hardwareOf } from './qemu/hardware.ts';
import { volumesOwnedBy } from './qemu/lifecycle.ts';
import type { Storage } from './storage/storages.ts';
import type { World } from './world.ts';

const STORAGES: Pick<Storage, 'storage' | 'type' | 'content' | 'settings'>[] = [
  { storage: 'local', type: 'dir', content: ['iso', 'vztmpl', 'backup', 'import'], settings: { path: '/var/lib/vz' } },
  {
    storage: 'local-lvm',
    type: 'lvmthin',
    content: ['rootdir', 'images'],
    settings: { vgname: 'pve', thinpool: 'data' },
  },
  { storage: 'vmstore', type: 'dir', content: ['images', 'rootdir'], settings: { path: '/mnt/pve/vmstore' } },
];

/** Makes what a fresh installation has, and adds nodes up to `nodes`. A node is never taken away. */
export function install(world: World, password: string, nodes: number): void {
  if (!world.users.has(ROOT)) {
    replaceTicketKey(world);
    for (const storage of STORAGES)
      world.storages.set(storage.storage, { ...storage, shared: false, nodes: [], disabled: false });
    world.users.set(ROOT, {
      ...newUser(ROOT),
      details: { email: 'root@example.test' },
      passwordHash: hashPassword(password),
    });
  }
  for (let number = world.nodes.keys().length + 1; number <= nodes; number++) {
    const name = number === 1 ? world.entryNode : `pve${number}`;
    world.nodes.set(name, {
      name,
      address: `198.19.255.${number}`,
      online: true,
      cpus: 64,
      bridges: ['vmbr0', 'vmbr1'],
    });
  }
}

/**
 * Carries on where the last process stopped. A real node does not die with its client, so what that process had half
 * made is undone, and not left locked.
 */
export function resume(world: World): void {
  for (const vm of world.vms.values()) {
    if (vm.unfinished) {
      for (const volume of volumesOwnedBy(world, vm, true)) world.volumes.discard(volume);
      world.vms.delete(vm.vmid);
    } else if (vm.running) world.guests.powerOn(hardwareOf(world, vm));
  }
}
