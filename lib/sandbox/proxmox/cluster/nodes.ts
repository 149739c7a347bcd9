import type { Caller } from '../access/caller.ts';
import { fail } from '../api/errors.ts';
import { type Major, text } from '../api/fields.ts';
import { needs, route, unordered } from '../api/route.ts';
import { epochSeconds, type Node, type World } from '../world.ts';

const GIB = 2 ** 30;
const MEMORY = { total: 256 * GIB, used: 4 * GIB };
const ROOT_DISK = { total: 100 * GIB, used: 8 * GIB };
const VERSIONS: Record<Major, { release: string; version: string; repoid: string }> = {
  8: { release: '8.4', version: '8.4.21', repoid: '0000000000000000' },
  9: { release: '9.2', version: '9.2.11', repoid: '0000000000000000' },
};

export const requireNode = (world: World, name: string): Node =>
  world.nodes.get(name) ?? fail(`no such cluster node '${name}'`);

const uptime = (world: World): number => epochSeconds() - world.startedAt + 1;

export function nodeResource(world: World, caller: Caller, { name, online, cpus }: Node): object {
  const figures = online &&
    caller.has(`/nodes/${name}`, 'Sys.Audit') && {
      cpu: 0.01,
      maxcpu: cpus,
      mem: MEMORY.used,
      maxmem: MEMORY.total,
      disk: ROOT_DISK.used,
      maxdisk: ROOT_DISK.total,
      uptime: uptime(world),
    };
  return { id: `node/${name}`, type: 'node', node: name, status: online ? 'online' : 'offline', level: '', ...figures };
}

function bridge(iface: string, index: number): object {
  const plain = { method: 'manual', method6: 'manual', bridge_ports: '', bridge_stp: 'off', bridge_fd: '0' };
  return { iface, type: 'bridge', active: 1, autostart: 1, families: ['inet'], priority: 3 + index, ...plain };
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
    const { cpus } = requireNode(world, params.node);
    const { version, repoid } = VERSIONS[world.major];
    return {
      uptime: uptime(world),
      cpu: 0.01,
      cpuinfo: { cpus, cores: cpus, sockets: 1, model: 'Simulated CPU' },
      memory: { ...MEMORY, free: MEMORY.total - MEMORY.used },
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

  route('GET /nodes/{node}/network', { params: { type: text } }, ({ world, caller, params }) => {
    if (params.type && !params.type.endsWith('bridge')) return [];
    const usable = requireNode(world, params.node).bridges.filter((name) => {
      const path = `/sdn/zones/localnetwork/${name}`;
      const vlans = world.acl.values().flatMap((grant) => (grant.path.startsWith(`${path}/`) ? [grant.path] : []));
      return [path, ...vlans].some((at) => caller.has(at, 'SDN.Audit', 'SDN.Use'));
    });
    return unordered(usable.map(bridge));
  }),
];
