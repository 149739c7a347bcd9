import { parseSize } from '../storage/names.ts';
import { epochSeconds, type Vm, type World } from '../world.ts';
import { bootOrderOf, cpusOf, memoryOf } from './config.ts';
import { isCdrom, isDrive, parseDrive } from './drives.ts';

function bootDiskSize({ config }: Vm): number {
  const drives = bootOrderOf(config).flatMap((key) => (isDrive(key) && config[key] ? [parseDrive(config[key])] : []));
  return parseSize(drives.find((drive) => !isCdrom(drive))?.size);
}

/** What every list of VMs says about one. Nothing is measured, so usage is always nought. */
export function figuresOf(world: World, vm: Vm): Record<string, unknown> {
  const { config, running } = vm;
  return {
    name: config.name ?? `VM ${vm.vmid}`,
    status: running ? 'running' : 'stopped',
    uptime: running ? epochSeconds() - running.since : 0,
    cpus: Number(config.vcpus ?? Math.min(cpusOf(config), world.nodes.get(vm.node)?.cpus ?? 1)),
    maxmem: memoryOf(config) * 2 ** 20,
    maxdisk: bootDiskSize(vm),
    ...{ cpu: 0, mem: 0, memhost: 0, disk: 0, netin: 0, netout: 0 },
  };
}
