import * as z from 'zod';
import { type ActionResult, type CheckContext, defineAction, sizeInMiB } from '../../lib/sdk/index.ts';
import { sampleOfRange } from '../shared/address-range.ts';
import {
  evaluated,
  gatewayOf,
  hostsIn,
  type Mistake,
  ofEachHost,
  verdictOn,
  withoutPrefix,
} from '../shared/inventory.ts';
import { overrideAt, overrideMistakes } from '../shared/overrides.ts';
import { talosVersion } from './cluster/reach.ts';
import { furtherAddressMistakes } from './further-addresses.ts';
import { networkMistakes } from './static-network.ts';

const LEAST_MIB = { controlPlane: 2048, worker: 1024 };

/** Before site.yaml had defaults, every inventory had to set each of these, or else this part of vm_overrides. */
const ONCE_REQUIRED = {
  vm_cores: 'cores',
  vm_memory: 'memory',
  vm_storage: 'disks.scsi0.storage',
  vm_os_disk: 'disks.scsi0.size',
  vm_bridge: 'networks.net0.bridge',
};
/** Leaving one of these out then meant none, which is now said like this. */
const ONCE_NONE = { vm_data_disk: 'null', talos_extensions: '[]' };

function groupMistakes(host: string, controlPlanes: string[], workers: string[]): Mistake[] {
  if (controlPlanes.length === 0) return [{ cause: 'The group controlplane has no host.', next: 'Add one, or three.' }];
  if (!controlPlanes.includes(host) || !workers.includes(host)) return [];
  return [{ cause: 'It is both in controlplane and in workers.', next: `Take ${host} out of one of them.` }];
}

async function addressMistakes(ctx: CheckContext, controlPlanes: string[], workers: string[]): Promise<Mistake[]> {
  const ip = await ctx.vars.get('ip');
  if (!ip) {
    const sample = await sampleOfRange(ctx);
    return sample ? networkMistakes(ctx, { ip: sample, gateway: await gatewayOf(ctx), taken: [] }) : [];
  }
  const hosts = [...controlPlanes, ...workers];
  const addresses = await ctx.cached('talos addresses', async () => [
    ...(await ofEachHost(ctx, 'controlplane', 'ip')),
    ...(await ofEachHost(ctx, 'workers', 'ip')),
  ]);
  // A worker seldom has the variable itself.
  const vips = [String(await ctx.vars.get('cluster_vip')), ...(await ofEachHost(ctx, 'controlplane', 'cluster_vip'))];
  const isSame = (address: string): boolean => withoutPrefix(address) === withoutPrefix(String(ip));
  if (![...addresses.filter((_, index) => hosts[index] !== ctx.host), ...vips].some(isSame)) {
    return networkMistakes(ctx, { ip: String(ip), gateway: await gatewayOf(ctx), taken: addresses });
  }
  const cause = `Its ip ${ip} is also the address of another host, or the cluster_vip.`;
  return [{ cause, next: 'Give each an address of its own.', variable: 'ip' }];
}

async function memoryMistakes(ctx: CheckContext, isControlPlane: boolean): Promise<Mistake[]> {
  const { variable, value: written } = (await overrideAt(ctx, 'memory')) ?? {
    variable: 'vm_memory',
    value: await evaluated(ctx, 'vm_memory | default(none)'),
  };
  const least = isControlPlane ? LEAST_MIB.controlPlane : LEAST_MIB.worker;
  // What is no size at all is for ensure-vm to refuse.
  const size = sizeInMiB('M').safeParse(written).data;
  if (size === undefined || size >= least) return [];
  const reading = Number.isNaN(Number(written)) ? `${written} is ${size} MiB` : 'is in MiB';
  const needs = `Talos needs ${LEAST_MIB.controlPlane} for a control plane and ${LEAST_MIB.worker} for a worker.`;
  return [
    {
      cause: `${variable} ${reading}. ${needs}`,
      next: `Raise it from ${written} to ${least / 1024}G or more.`,
      variable,
    },
  ];
}

/** A default must not give a disk or an extension to a cluster that was built without. */
async function ambiguities(ctx: CheckContext): Promise<Mistake[]> {
  const set = z.array(z.string()).parse(await evaluated(ctx, 'hostvars[inventory_hostname] | list'));
  for (const [name, override] of Object.entries(ONCE_REQUIRED)) {
    if (!set.includes(name) && !(await evaluated(ctx, `vm_overrides.${override} is defined`))) return [];
  }
  const mistakes: Mistake[] = [];
  for (const [name, none] of Object.entries(ONCE_NONE)) {
    const value = set.includes(name) ? undefined : await ctx.vars.get(name);
    if (!value || String(value) === '') continue;
    const shown = Array.isArray(value) ? `[${value.join(', ')}]` : value;
    mistakes.push({
      cause:
        `The inventory gives the VM's cores, memory, storage, system disk and bridge, but not ${name}. ` +
        `A copy of site.yaml from before it had defaults reads that as none, and this playbook as ${shown}.`,
      variable: 'vm_os_disk',
      next: `Add "${name}: ${none}" to the inventory for none, or "${name}: ${shown}" for the default.`,
    });
  }
  return mistakes;
}

async function run(_: unknown, ctx: CheckContext): Promise<ActionResult> {
  const [controlPlanes, workers] = [await hostsIn(ctx, 'controlplane'), await hostsIn(ctx, 'workers')];
  // Whatever the tags, so that no image of an unknown release is fetched.
  if ((await ctx.vars.get('talos_version')) !== undefined) await talosVersion(ctx);
  return verdictOn(ctx, [
    ...groupMistakes(ctx.host, controlPlanes, workers),
    ...(await addressMistakes(ctx, controlPlanes, workers)),
    ...(await furtherAddressMistakes(ctx)),
    ...(await overrideMistakes(ctx)),
    ...(await memoryMistakes(ctx, controlPlanes.includes(ctx.host))),
    ...(await ambiguities(ctx)),
  ]);
}

export default defineAction({
  name: 'check-talos-inventory',
  summary: 'Refuses an inventory of `site.yaml` that could only give a broken cluster, and changes nothing.',
  description:
    'It finds what neither Proxmox nor Talos would refuse: no control plane, a host in both groups, an `ip` that is ' +
    'given twice, and too little memory. A new or changed `ip` needs a `gateway` that it can reach, or `gateway: null`, ' +
    'and a new `cluster_vip` must be in its subnet. It also refuses an inventory that sets every size of a VM but leaves out ' +
    '`vm_data_disk` or `talos_extensions`, which an older copy of site.yaml reads as none.',
  example: '- check-talos-inventory: {}\n  any_errors_fatal: true',
  returns: { msg: 'What is wrong, if anything.' },
  params: z.strictObject({}),
  affects: 'nothing',
  run,
  check: run,
});
