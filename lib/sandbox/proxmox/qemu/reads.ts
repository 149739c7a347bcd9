import { flag } from '../api/fields.ts';
import { configId } from '../api/formats.ts';
import { route, unordered } from '../api/route.ts';
import { isUnderHa } from '../ha/config.ts';
import type { Vm, World } from '../world.ts';
import { digestOf, hasAgent, intendedConfig, onVm, requireVm, shown } from './config.ts';
import { figuresOf } from './figures.ts';
import { optionsOf } from './keys.ts';
import { nicsOf } from './nics.ts';
import { configOfSnapshot, requireSnapshot } from './snapshots.ts';

const allow = onVm('VM.Audit');
const PRESSURES = ['cpu', 'io', 'memory'].flatMap((kind) => [`pressure${kind}some`, `pressure${kind}full`]);

function summary(world: World, vm: Vm): object {
  const { config, running } = vm;
  const since9 = running ? Object.fromEntries(PRESSURES.map((name) => [name, 0])) : {};
  return {
    vmid: Number(vm.vmid),
    ...figuresOf(world, vm),
    ...(world.major === 9 ? since9 : { memhost: undefined }),
    pid: running?.pid,
    lock: config.lock,
    tags: config.tags?.trim() || undefined,
    template: config.template === '1' ? 1 : undefined,
    serial: Object.keys(config).some((key) => /^serial\d$/.test(key)) ? 1 : undefined,
  };
}

function taps(vm: Vm): object | undefined {
  const names = vm.running ? nicsOf(vm.config).map(([key]) => `tap${vm.vmid}i${key.slice(3)}`) : [];
  return names.length > 0 ? Object.fromEntries(names.map((name) => [name, { netin: 0, netout: 0 }])) : undefined;
}

export const readRoutes = [
  route('GET /nodes/{node}/qemu', { daemon: true, params: { full: flag } }, async ({ world, caller, params }) => {
    const found = unordered(world.vms.values()).filter(({ node, type }) => node === params.node && type === 'qemu');
    // Ids are listed first and configs read after, so a VM that leaves in between fails the whole list.
    if (world.tasks.active().some(({ type }) => type === 'qmdestroy')) await world.timing.wait('listing');
    return found
      .map(({ vmid }) => requireVm(world, { node: params.node, vmid }))
      .filter(({ vmid }) => caller.has(`/vms/${vmid}`, 'VM.Audit'))
      .map((vm) => summary(world, vm));
  }),

  route('GET /nodes/{node}/qemu/{vmid}/status/current', { allow, daemon: true }, ({ world, params }) => {
    const vm = requireVm(world, params);
    const vga = optionsOf('vga', vm.config.vga);
    return {
      ...summary(world, vm),
      qmpstatus: vm.running ? 'running' : 'stopped',
      ha: isUnderHa(world, vm.vmid) ? { managed: 1, state: world.haWork.get(vm.vmid) ?? null } : { managed: 0 },
      agent: hasAgent(vm.config) ? 1 : undefined,
      spice: /^(qxl|virtio)/.test(vga.type ?? '') ? 1 : undefined,
      clipboard: vm.config.vga ? (vga.clipboard ?? null) : undefined,
      nics: taps(vm),
    };
  }),

  route(
    'GET /nodes/{node}/qemu/{vmid}/config',
    { allow, params: { current: flag, snapshot: configId } },
    ({ world, params }) => {
      const vm = requireVm(world, params);
      if (params.snapshot) return configOfSnapshot(requireSnapshot(vm, params.snapshot));
      const entries = Object.entries(params.current === '1' ? vm.config : intendedConfig(vm));
      return { ...Object.fromEntries(entries.map(([key, value]) => [key, shown(key, value)])), digest: digestOf(vm) };
    },
  ),

  route('GET /nodes/{node}/qemu/{vmid}/pending', { allow }, ({ world, params }) => {
    const vm = requireVm(world, params);
    const rows = Object.keys({ ...vm.config, ...vm.pending }).map((key) => ({
      key,
      value: shown(key, vm.config[key]),
      pending: shown(key, vm.pending[key]),
      delete: vm.pendingDelete[key],
    }));
    return unordered([...rows, { key: 'digest', value: digestOf(vm) }]);
  }),
];
