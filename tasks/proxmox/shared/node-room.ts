import type { ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { contentOn, isThick, listBridges, listNodes, listStorages } from '../../../lib/clients/proxmox/index.ts';
import { listAllVms } from '../vm/observe/list.ts';
import { MIB, printSize } from '../vm/properties.ts';
import { listPciMappings } from './pci-mappings.ts';

/** What a VM needs of a node. Sizes are in MiB. */
export interface Needs {
  memory: number;
  disks: { storage: string; mib: number }[];
  bridges: string[];
  mappings: string[];
}

/** What each node has to spare, less what has been promised since it was read. */
export class Room {
  readonly #promised: { node: string; needs: Needs }[] = [];

  constructor(private readonly pve: ProxmoxReader) {}

  promise(node: string, needs: Needs): void {
    this.#promised.push({ node, needs });
  }

  /** What the node lacks, if anything. With `overbook`, a thin storage takes a disk that could outgrow it. */
  async lackOn(node: string, needs: Needs, overbook = false): Promise<string | undefined> {
    const { pve } = this;
    const bridges = needs.bridges.length > 0 ? await listBridges(pve, node) : [];
    const bridge = needs.bridges.find((name) => !bridges.some((one) => one.name === name && one.active));
    if (bridge) return `${node} has no bridge ${bridge}`;
    for (const name of needs.mappings) {
      const mapping = (await listPciMappings(pve)).find((one) => one.name === name);
      const taken = this.#promised.filter((one) => one.node === node && one.needs.mappings.includes(name));
      const devices = mapping?.devices.filter((device) => device.node === node) ?? [];
      if (mapping && devices.length <= (mapping.mdev ? 0 : taken.length))
        return `${node} has no free device of the mapping ${name}`;
    }
    return (await this.#lackOfStorage(node, needs, overbook)) ?? this.#lackOfMemory(node, needs);
  }

  async #lackOfStorage(node: string, { disks }: Needs, overbook: boolean): Promise<string | undefined> {
    const sizeOn = (name: string, all: Needs['disks']): number =>
      all.reduce((sum, one) => sum + (one.storage === name ? one.mib : 0), 0);
    for (const name of new Set(disks.map(({ storage }) => storage))) {
      const storage = (await listStorages(this.pve, node)).find((one) => one.name === name);
      if (this.pve.ctx.check && this.pve.ctx.planned.has(contentOn(name, 'images'))) continue;
      if (!storage?.enabled || !storage.active || !storage.content.includes('images'))
        return `${node} has no storage ${name} for disks`;
      const thick = await isThick(this.pve, storage);
      const rivals = this.#promised.filter((one) => thick && (storage.shared || one.node === node));
      const free =
        (storage.available ?? Number.POSITIVE_INFINITY) / MIB -
        sizeOn(
          name,
          rivals.flatMap((one) => one.needs.disks),
        );
      if (sizeOn(name, disks) > free && (thick || !overbook))
        return `${name} on ${node} has ${printSize(Math.max(0, Math.floor(free)))} free`;
    }
    return undefined;
  }

  /** A guest that has just started has yet to touch the memory that it was given. */
  async #lackOfMemory(node: string, { memory }: Needs): Promise<string | undefined> {
    const { memory: total, memoryUsed = 0 } = (await listNodes(this.pve)).find(({ name }) => name === node) ?? {};
    if (!total) return undefined;
    const running = (await listAllVms(this.pve)).filter((vm) => vm.node === node && vm.status === 'running');
    const used = Math.max(
      memoryUsed,
      running.reduce((sum, { maxmem }) => sum + maxmem, 0),
    );
    const promised = this.#promised.reduce((sum, one) => sum + (one.node === node ? one.needs.memory : 0), 0);
    const free = Math.floor((total - used) / MIB) - promised;
    return memory > free ? `${node} has ${printSize(Math.max(0, free))} of memory free` : undefined;
  }
}
