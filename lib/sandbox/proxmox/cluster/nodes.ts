import type { Caller } from '../access/caller.ts';
import { fail } from '../api/errors.ts';
import type { Major } from '../api/fields.ts';
import { needs, route, unordered } from '../api/route.ts';
import { memoryOf } from '../qemu/config.ts';
import { epochSeconds, type Node, type World } from '../world.ts';

const GIB = 2 ** 30;
const MEMORY = { total: 256 * GIB, ofHost: 4 * GIB };
const ROOT_DISK = { total: 100 * GIB, used: 8 * GIB };
const VERSIONS: Record<Major, { release: string; version: string; repoid: string }> = {
  8: { release: '8.4', version: '8.4.21', repoid: '0000000000000000' },
  9: { release: '9.2', version: '9.2.11', repoid: '0000000000000000' },
};

export const requireNode = (world: World, name: string): Node =>
  world.nodes.get(name) ?? fail(`no such cluster node '${name}'`);

/** A running guest holds all the memory that it was given. */
export function memoryOn(world: World, name: string): { total: number; used: number; free: number } {
  const { memoryBytes: total = MEMORY.total } = requireNode(world, name);
  const running = world.vms.values().filter((vm) => vm.node === name && vm.running);
  const held = running.reduce((sum, { config }) => sum + memoryOf(config) * 2 ** 20, MEMORY.ofHost);
  const used = Math.min(total, held);
  return { total, used, free: total - used };
}

const uptime = (world: World): number => epochSeconds() - world.startedAt + 1;

export function nodeResource(world: World, caller: Caller, { name, online, cpus }: Node): object {
  const memory = memoryOn(world, name);
  const figures = online &&
    caller.has(`/nodes/${name}`, 'Sys.Audit') && {
      cpu: 0.01,
      maxcpu: cpus,
      mem: memory.used,
      maxmem: memory.total,
      disk: ROOT_DISK.used,
      maxdisk: ROOT_DISK.total,
      uptime: uptime(world),
    };
  return { id: `node/${name}`, type: 'node', node: name, status: online ? 'online' : 'offline', level: '', ...figures };
}

export const nodeRoutes = [
  route('GET /version', {}, ({ world }) => VERSIONS[world.major]),
  route('GET /nodes/{node}/version', {}, ({ world }) => VERSIONS[world.major]),

  route('GET /nodes', {}, ({ world, caller }) =>
    unordered(world.nodes.values()).map((node) => ({
      ...nodeResource(world, caller, node),
      ssl_fingerprint: world.fingerprint,
    })),
  ),

  route('GET /nodes/{node}/status', { allow: needs('/nodes/{node}', 'Sys.Audit') }, ({ world, params }) => {
    const { cpus, cpuModel: model = 'Simulated CPU' } = requireNode(world, params.node);
    const { version, repoid } = VERSIONS[world.major];
    return {
      uptime: uptime(world),
      cpu: 0.01,
      cpuinfo: { cpus, cores: cpus, sockets: 1, model },
      memory: memoryOn(world, params.node),
      rootfs: { ...ROOT_DISK, avail: ROOT_DISK.total - ROOT_DISK.used },
      pveversion: `pve-manager/${version}/${repoid}`,
    };
  }),

  route('GET /cluster/status', { daemon: true, allow: needs('/', 'Sys.Audit') }, ({ world }) => {
    const all = world.nodes.values();
    const nodes = all.map(({ name, address, online }, index) => ({
      id: `node/${name}`,
      type: 'node',
      name,
      ip: address,
      level: '',
      nodeid: all.length > 1 ? index + 1 : 0,
      online: Number(online),
      local: Number(name === world.entryNode),
    }));
    const quorate = Number(world.isQuorate());
    const cluster = {
      id: 'cluster',
      type: 'cluster',
      name: 'sandbox',
      nodes: all.length,
      version: all.length,
      quorate,
    };
    return all.length > 1 ? [cluster, ...nodes] : nodes;
  }),
];
