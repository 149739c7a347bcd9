// The host's hardware and kernel.

import { remember } from '../../../lib/common/values.ts';
import type { Vars } from '../../../lib/sdk/index.ts';
import { linesOf } from '../support/command.ts';
import { type Survey, settingsIn } from './survey.ts';

const DMI =
  `bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor board_version chassis_asset_tag
  chassis_serial chassis_vendor chassis_version product_name product_serial product_uuid product_version sys_vendor`.split(
    /\s+/,
  );

/** Ansible's names for what `systemd-detect-virt` says. */
const GUESTS: Record<string, string> = {
  kvm: 'kvm',
  qemu: 'kvm',
  amazon: 'kvm',
  vmware: 'VMware',
  oracle: 'virtualbox',
  xen: 'xen',
  lxc: 'lxc',
  docker: 'docker',
  podman: 'podman',
};

function processorFacts({ cpu }: Survey): Vars {
  const values = (name: string): string[] =>
    [...cpu.matchAll(new RegExp(`^${name}\\s*: *(.*)$`, 'gm'))].map(([, value = '']) => value);
  const vcpus = values('processor').length;
  const cores = Number(values('cpu cores')[0] ?? 1);
  return {
    processor_vcpus: vcpus,
    processor_nproc: Number.parseInt(cpu, 10),
    processor_count: new Set(values('physical id')).size || vcpus,
    processor_cores: cores,
    processor_threads_per_core: Math.floor(Number(values('siblings')[0] ?? 1) / cores),
  };
}

function memoryFacts({ file }: Survey): Vars {
  const said = settingsIn(file('/proc/meminfo'));
  const mb = (name: string): number => Math.floor(Number.parseInt(said[name] ?? '0', 10) / 1024);
  const [total, free, swap, swapFree] = [mb('MemTotal'), mb('MemFree'), mb('SwapTotal'), mb('SwapFree')];
  const reclaimable = free + mb('Cached') + mb('Buffers');
  return {
    memtotal_mb: total,
    memfree_mb: free,
    swaptotal_mb: swap,
    swapfree_mb: swapFree,
    memory_mb: {
      real: { total, used: total - free, free },
      nocache: { free: reclaimable, used: total - reclaimable },
      swap: { total: swap, free: swapFree, used: swap - swapFree, cached: mb('SwapCached') },
    },
  };
}

function commandLineFacts({ file }: Survey): Vars {
  const values = new Map<string, (string | true)[]>();
  for (const [, name = '', value] of (file('/proc/cmdline') ?? '').matchAll(/([^\s=]+)(?:=("[^"]*"|\S*))?/g)) {
    remember(values, name, () => []).push(value ?? true);
  }
  const by = (pick: (all: unknown[]) => unknown): Vars =>
    Object.fromEntries([...values].map(([name, all]) => [name, pick(all)]));
  return { cmdline: by((all) => all.at(-1)), proc_cmdline: by((all) => (all.length > 1 ? all : all[0])) };
}

/** Nothing is said of what is not known to be named as Ansible does. */
function virtualFacts({ virtual, has }: Survey): Vars {
  const kind = virtual.trim();
  if (kind === 'none' && has('/dev/kvm')) return { virtualization_type: 'kvm', virtualization_role: 'host' };
  if (kind === 'none') return { virtualization_type: 'NA', virtualization_role: 'NA' };
  return Object.hasOwn(GUESTS, kind) ? { virtualization_type: GUESTS[kind], virtualization_role: 'guest' } : {};
}

export function machineFacts(seen: Survey): Vars {
  const { file, has } = seen;
  const [first = '', kernelVersion, bits] = linesOf(seen.uname);
  const [system, nodename = '', kernel, machine = ''] = first.split(' ');
  const [, ...names] = seen.names.trim().split(/\s+/);
  const fqdn = names.find((name) => name.includes('.')) ?? names[0] ?? nodename;
  const architecture = machine.replace(/^i[3-6]86$/, 'i386');
  const [one, five, fifteen] = (file('/proc/loadavg') ?? '').split(' ').map(Number);
  const enforce = file('/sys/fs/selinux/enforce');
  return {
    system,
    kernel,
    kernel_version: kernelVersion,
    machine,
    architecture,
    userspace_bits: bits,
    ...(/^(x86_64|i386)$/.test(architecture) && { userspace_architecture: bits === '64' ? 'x86_64' : 'i386' }),
    ...{
      nodename,
      hostname: nodename.split('.')[0],
      fqdn,
      domain: fqdn.split('.').slice(1).join('.'),
      machine_id: file('/etc/machine-id'),
    },
    ...Object.fromEntries(
      DMI.map((name) => [name.replace('sys_', 'system_'), file(`/sys/devices/virtual/dmi/id/${name}`) ?? 'NA']),
    ),
    loadavg: { '1m': one, '5m': five, '15m': fifteen },
    fips: file('/proc/sys/crypto/fips_enabled') === '1',
    apparmor: { status: has('/sys/kernel/security/apparmor') ? 'enabled' : 'disabled' },
    selinux: enforce
      ? { status: 'enabled', mode: enforce === '1' ? 'enforcing' : 'permissive' }
      : { status: 'disabled' },
    ...processorFacts(seen),
    ...memoryFacts(seen),
    ...commandLineFacts(seen),
    ...virtualFacts(seen),
  };
}
