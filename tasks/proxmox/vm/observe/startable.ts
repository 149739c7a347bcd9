import { listNodes, type ProxmoxReader } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../../lib/sdk/index.ts';
import { type Config, hotplugs, slotsOf } from '../model.ts';
import { parseProperties, sameValue } from '../properties.ts';

interface Start {
  name: string;
  node: string;
  config: Config;
  /** It is running, and would be taken down first. */
  restart: boolean;
}

function contradiction(config: Config): [why: string, hint: string] | undefined {
  const express = slotsOf(config, /^hostpci/).find((slot) => sameValue(parseProperties(config[slot] ?? '').pcie, '1'));
  if (express !== undefined && !config.machine?.includes('q35')) {
    return [`${express} is PCI Express, and its machine type has none`, 'Set machine: q35, or pcie: false.'];
  }
  if (hotplugs(config, 'memory') && !sameValue(config.numa, '1')) {
    return ['memory hot-plugging needs NUMA', 'Add numa: true to its options.'];
  }
  return undefined;
}

/** Proxmox stores any configuration, and only finds out that it cannot run when the VM is started. */
export async function checkStart(pve: ProxmoxReader, { name, node, config, restart }: Start): Promise<void> {
  const [why, hint] = contradiction(config) ?? [];
  if (why !== undefined) throw new IchorError(`${name} would not start: ${why}`, { hint });

  const wanted = Number(config.cores ?? 1) * Number(config.sockets ?? 1);
  const cpus = (await listNodes(pve)).find((one) => one.name === node)?.cpus;
  if (!cpus || wanted <= cpus) return;
  const message = `${name} would not start: it would have ${wanted} CPUs, and node ${node} has ${cpus}`;
  if (restart) throw new IchorError(message, { hint: 'Lower cores or sockets. The VM was left running.' });
  // The count comes from the node's statistics, so where a try costs no downtime, Proxmox has the last word.
  pve.ctx.warn(`${message}.`);
}
