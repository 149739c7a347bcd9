import { checkImage, publishSchematic } from '../../../../lib/clients/factory/index.ts';
import {
  checkDestination,
  chooseNode,
  listVolumes,
  type ProxmoxReader,
  type ProxmoxWriter,
  proxmoxReader,
  putOnStorage,
} from '../../../../lib/clients/proxmox/index.ts';
import type { ReadContext } from '../../../../lib/sdk/index.ts';
import { absentNodes } from '../../shared/absent-nodes.ts';
import { postVm, withId } from '../apply/create.ts';
import { DRIVE_SLOT, labelOf, type Owner, parseDrive, slotsOf, type Vm } from '../model.ts';
import { checkedEdits } from '../observe/editable.ts';
import { type Found, findVm } from '../observe/find.ts';
import { claimId } from '../observe/ids.ts';
import { listVms } from '../observe/list.ts';
import { checkValues, requirePool } from '../observe/preflight.ts';
import { vmPath } from '../observe/read.ts';
import { storagesOf } from '../observe/source.ts';
import { describedAs, markedTags, printStamp } from '../ownership.ts';
import { creationConfig } from '../plan/blueprint.ts';
import type { Edit } from '../plan/edit.ts';
import { allocating, runState } from '../run-state.ts';
import { type Image, imageOf, requireSameImage, withListedChecksum } from './image.ts';
import { asNewVm, asVm, type TemplateParams } from './params.ts';

export interface ObservedTemplate {
  owner: Owner;
  found: Found | undefined;
  node: string | null;
  image?: Image;
  edits?: Edit[];
  /** Linked clones that stay depend on its disks. */
  inUse?: boolean;
  /** It is, or may be, on a node that is off for maintenance. */
  isAway?: boolean;
}

async function checkCreation(pve: ProxmoxReader, params: TemplateParams, owner: Owner, node: string): Promise<void> {
  await checkDestination(pve, { node, storage: params.image_storage, content: 'import' });
  const site = { name: params.name, node, vmid: params.vmid ?? undefined, pool: params.pool ?? undefined };
  if (site.pool !== undefined) await requirePool(pve, site.pool);
  const config = creationConfig(asNewVm(params, `${params.image_storage}:to-be-fetched`), owner);
  await checkValues(pve, site, config, ['VM.Allocate', 'VM.Audit', 'VM.Config.Options'], 'make');
  if (params.talos) await checkImage(pve.ctx, params.talos);
}

/** The linked clones whose volumes name this template's as their base. On LVM-thin none do, or need to. */
async function dependants(pve: ProxmoxReader, template: Vm): Promise<string[]> {
  const bases = slotsOf(template.config, DRIVE_SLOT).map((slot) => parseDrive(template.config[slot] ?? '').file);
  const lists = await Promise.all(
    storagesOf(template, false).map((one) => listVolumes(pve, template.node, one, 'images')),
  );
  const linked = lists.flat().filter(({ volid }) => bases.some((base) => volid.startsWith(`${base}/`)));
  const ids = new Set(linked.map(({ volid }) => Number(/vm-(\d+)-[^/]*$/.exec(volid)?.[1])));
  const vms = await listVms(pve);
  return [...ids].map((id) => vms.find(({ vmid }) => vmid === id)?.name ?? `VM ${id}`);
}

async function isInUse(pve: ProxmoxReader, template: Vm): Promise<boolean> {
  const staying = (await dependants(pve, template)).filter((name) => !pve.ctx.leaving.has(`vm ${name}`));
  if (staying.length > 0) pve.ctx.warn(`${labelOf(template)} is kept for its linked clones: ${staying.join(', ')}.`);
  return staying.length > 0;
}

async function isAway(pve: ProxmoxReader, { name }: TemplateParams, owner: Owner): Promise<boolean> {
  const absent = await absentNodes(pve.ctx);
  const all = absent.size > 0 ? await listVms(pve) : [];
  if (all.some((vm) => vm.name === name && !vm.offline)) return false;
  const away = all.filter(
    ({ node, offline, tags }) => offline && absent.get(node) === 'maintenance' && tags.includes(owner.mark),
  );
  return away.some((vm) => (vm.name ?? name) === name);
}

export async function observeTemplate(params: TemplateParams, ctx: ReadContext): Promise<ObservedTemplate> {
  const { name, vmid } = params;
  const owner = await ctx.cluster();
  const pve = await proxmoxReader(ctx);
  if (vmid && !ctx.removing) await claimId(pve, vmid, name);
  if (!ctx.removing && (await isAway(pve, params, owner))) return { owner, found: undefined, node: null, isAway: true };
  const found = await findVm(pve, { ...params, owner, kind: 'template' });
  if (ctx.removing) {
    return { owner, found, node: found?.vm.node ?? null, inUse: found && (await isInUse(pve, found.vm)) };
  }

  const image = await imageOf(params, ctx);
  if (!found) {
    const node = await chooseNode(pve, params.node ?? (await ctx.vars.get('proxmox_node'))?.toString());
    await checkCreation(pve, params, owner, node);
    return { owner, found, node, image: await withListedChecksum(params, image, ctx) };
  }
  await requireSameImage(params, found.vm, image, ctx);
  const edits = await checkedEdits(pve, { params: asVm(params), owner, vm: found.vm, fresh: false });
  return { owner, found, node: found.vm.node, image, edits };
}

/** Creating with `template=1` would skip turning the disks into base volumes, which linked clones need. */
export function convert(pve: ProxmoxWriter, vm: Pick<Vm, 'node' | 'vmid' | 'config'>): Promise<void> {
  const options = { what: `turning VM ${vm.vmid} into a template` };
  // The VM is a template before its disk is renamed. If that then times out, only a call for the disk can be repeated.
  const call = { disk: 'scsi0' };
  return allocating(pve, vm.node, storagesOf(vm, false), () =>
    pve.runTask('POST', vmPath(vm, '/template'), call, options),
  );
}

export async function createTemplate(
  pve: ProxmoxWriter,
  params: TemplateParams,
  seen: ObservedTemplate,
): Promise<void> {
  const { owner, node, image } = seen;
  if (node === null || image === undefined) throw new Error('a template was observed for removal, and then created');
  const { url, filename, checksum, origin } = image;
  const storage = params.image_storage;
  const volume = `${storage}:import/${filename}`;
  await (await runState(pve)).inTurn(`image ${node} ${volume}`, 1, async () => {
    if ((await listVolumes(pve, node, storage, 'import')).some(({ volid }) => volid === volume)) return;
    if (params.talos) await publishSchematic(pve.ctx, params.talos);
    await putOnStorage(pve, { node, storage, content: 'import', filename, source: { url, checksum } });
  });

  const config = creationConfig(asNewVm(params, volume), owner);
  const vmid = await withId(pve, { ...params, owner, kind: 'template', node }, (id) => {
    const stamp = printStamp({ cluster: owner.name, kind: 'template', vmid: id, image: filename, origin });
    const mark = {
      name: params.name,
      tags: markedTags([], owner),
      description: describedAs(`From ${filename}`, stamp),
    };
    return postVm(pve, node, id, { ...config, ...mark }, params.pool ?? undefined);
  });
  await convert(pve, { node, vmid, config });
}
