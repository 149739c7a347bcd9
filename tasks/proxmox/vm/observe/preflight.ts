import * as z from 'zod';
import {
  choices,
  listVolumes,
  looseText,
  missingPrivileges,
  type Need,
  type ProxmoxReader,
  requireBridge,
  requirePrivileges,
  requireStorage,
} from '../../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../../lib/sdk/index.ts';
import { mayBeMissing } from '../../../shared/may-be-missing.ts';
import { listPciMappings } from '../../shared/pci-mappings.ts';
import { isRootOnly, privilegesFor } from '../keys.ts';
import { type Config, DRIVE_SLOT, NIC_SLOT, parseDrive, parseNic, storageOf } from '../model.ts';
import type { Values } from '../plan/edit.ts';
import { parseProperties } from '../properties.ts';
import { runState } from '../run-state.ts';

/** Where a VM is or will be. */
export interface Site {
  name: string;
  node: string;
  vmid: number | undefined;
  pool: string | undefined;
  /** What it has now, if it exists. */
  config?: Config;
}

export const aclPath = (vmid: number | undefined): string => (vmid === undefined ? '/vms' : `/vms/${vmid}`);

/** A privilege on a VM may also come from its pool. */
async function requireOnVm(pve: ProxmoxReader, site: Site, needs: readonly Need[], verb: string): Promise<void> {
  const lacking: Need[] = [];
  for (const need of new Set(needs)) {
    if (site.pool === undefined || (await missingPrivileges(pve, `/pool/${site.pool}`, [need])).length > 0) {
      lacking.push(need);
    }
  }
  await requirePrivileges(pve, aclPath(site.vmid), lacking, `${verb} ${site.name}`);
}

const RAW_ONLY = ['lvmthin', 'zfspool', 'zfs', 'rbd', 'btrfs'];

export async function requireSpace(pve: ProxmoxReader, node: string, storage: string, format = 'raw'): Promise<void> {
  const { shared, type } = await requireStorage(pve, node, storage, 'images');
  if (format !== 'raw' && RAW_ONLY.includes(type)) {
    throw new IchorError(`storage ${storage} is ${type}, and holds no ${format}`, {
      hint: 'Leave the format out, or use a storage of files.',
    });
  }
  if (!shared) (await runState(pve)).unshared.add(storage);
  await requirePrivileges(pve, `/storage/${storage}`, ['Datastore.AllocateSpace'], 'make a disk there');
}

async function requireFile(pve: ProxmoxReader, node: string, volume: string, content: string): Promise<void> {
  const { ctx } = pve;
  const storage = storageOf(volume) ?? '';
  await requireStorage(pve, node, storage, content);
  if (mayBeMissing(ctx, `file ${volume}`)) return;
  const present = (await listVolumes(pve, node, storage, content)).map(({ volid }) => volid);
  // A disk inside an OVA is not listed by itself.
  if (present.some((volid) => volume === volid || volume.startsWith(`${volid}/`))) return;
  const missing = `${volume} does not exist on node ${node}`;
  // Before a VM is deleted to be made anew, nothing is left to hope.
  if (!ctx.check || ctx.leaving.size > 0) throw new IchorError(missing, { hint: choices(volume, present) });
  // A dry run skips commands, and one of those may be what fetches it.
  ctx.warn(`${missing}, and no ensure-iso would put it there. Unless another task does, the run will fail.`);
}

async function checkDrive(pve: ProxmoxReader, node: string, value: string): Promise<void> {
  const { file = '', media, format, 'import-from': image } = parseDrive(value);
  if (/:([\d.]+|cloudinit)$/.test(file)) await requireSpace(pve, node, storageOf(file) ?? '', format);
  else if (media === 'cdrom' && file.includes(':iso/')) await requireFile(pve, node, file, 'iso');
  if (image?.includes(':import/')) await requireFile(pve, node, image, 'import');
}

async function requireMapping(pve: ProxmoxReader, node: string, name: string): Promise<void> {
  await requirePrivileges(pve, `/mapping/pci/${name}`, ['Mapping.Use'], `pass ${name} through`);
  const all = await listPciMappings(pve);
  const here = all.filter(({ devices }) => devices.some((device) => device.node === node)).map((one) => one.name);
  if (here.includes(name) || (pve.ctx.check && pve.ctx.planned.has(`devices of ${name} on ${node}`))) return;
  throw new IchorError(`there is no PCI mapping ${name} for node ${node}`, {
    hint: `ensure-pci-mapping makes one. ${choices(name, here)}`,
  });
}

const poolList = z.array(z.object({ poolid: looseText }));

export async function requirePool(pve: ProxmoxReader, pool: string): Promise<void> {
  // Without Pool.Audit no VM shows its pool, and the VM would seem to be outside it for ever.
  await requirePrivileges(pve, `/pool/${pool}`, ['Pool.Audit'], 'see what is in that pool');
  if (mayBeMissing(pve.ctx, `pool ${pool}`)) return;
  const pools = (await pve.get('/pools', poolList)).map(({ poolid }) => poolid);
  if (pools.includes(pool)) return;
  throw new IchorError(`pool ${pool} does not exist`, { hint: `${choices(pool, pools)} ensure-pool makes one.` });
}

/** A bridge is listed for those who may only look at it, and a grant may be for some of its VLANs alone. */
async function checkNic(pve: ProxmoxReader, node: string, value: string): Promise<void> {
  const { bridge, tag, trunks } = parseNic(value);
  const path = bridge === undefined ? undefined : await requireBridge(pve, node, bridge);
  if (path === undefined) return;
  const vlans = [tag, ...(trunks?.split(/[;-]/) ?? [])].filter((vlan) => vlan !== undefined);
  for (const where of vlans.length > 0 ? vlans.map((vlan) => `${path}/${vlan}`) : [path]) {
    await requirePrivileges(pve, where, ['SDN.Use'], `use the bridge ${bridge}`);
  }
}

function refuseRootOnly({ identity }: ProxmoxReader, { name, config }: Site, values: Values): void {
  if (identity === 'root@pam') return;
  const [key] =
    Object.entries(values).find(([key, value]) => [value, config?.[key]].some((one) => one && isRootOnly(key, one))) ??
    [];
  if (key === undefined) return;
  const instead = /^(hostpci|usb)/.test(key)
    ? 'Use a resource mapping for the device'
    : 'Set it by hand and leave it out';
  throw new IchorError(`Proxmox lets only root@pam set or change ${key} of ${name}, and this run is ${identity}`, {
    hint: `${instead}, or work with root's password or proxmox_ssh. No token counts as root.`,
  });
}

async function checkValue(pve: ProxmoxReader, node: string, key: string, value: string): Promise<void> {
  if (DRIVE_SLOT.test(key)) return checkDrive(pve, node, value);
  const { mapping } = key.startsWith('hostpci') ? parseProperties(value) : {};
  if (mapping !== undefined) return requireMapping(pve, node, mapping);
  if (NIC_SLOT.test(key)) return checkNic(pve, node, value);
}

/** Checks all that can be known about writing these values: privileges, storages, files, bridges and mappings. */
export async function checkValues(
  pve: ProxmoxReader,
  site: Site,
  values: Values,
  further: readonly Need[],
  verb: string,
): Promise<void> {
  refuseRootOnly(pve, site, values);
  const entries = Object.entries(values);
  await requireOnVm(pve, site, [...further, ...entries.flatMap(([key, value]) => privilegesFor(key, value))], verb);
  if ('startup' in values) await requirePrivileges(pve, '/', ['Sys.Modify'], 'set the start-up order');
  for (const [key, value] of entries) if (value !== null) await checkValue(pve, site.node, key, value);
}
