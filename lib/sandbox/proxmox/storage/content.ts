import type { Caller } from '../access/caller.ts';
import { ApiError, badParameters, fail } from '../api/errors.ts';
import { integer, matching, oneOf, required, text } from '../api/fields.ts';
import { vmid } from '../api/formats.ts';
import { needs, route } from '../api/route.ts';
import type { World } from '../world.ts';
import { parseSize, parseVolid, pathOf, type VolumeName } from './names.ts';
import { kindOf, requireImageStorage, requireStorage, type Storage } from './storages.ts';
import type { Volume } from './volumes.ts';

export const maySeeStorage = needs('/storage/{storage}', 'Datastore.Audit', 'Datastore.AllocateSpace');

/** Throws unless the caller may see the volume and put it in a VM. */
export function requireVolumeAccess(caller: Caller, { storage, content, vmid: owner }: VolumeName): void {
  const path = `/storage/${storage.storage}`;
  if (caller.has(path, 'Datastore.Allocate')) return;
  if (owner) {
    caller.require(path, 'Datastore.Audit');
    caller.require(`/vms/${owner}`, 'VM.Config.Disk');
  } else if (['iso', 'vztmpl', 'import'].includes(content))
    caller.require(path, 'Datastore.AllocateSpace', 'Datastore.Audit');
  else caller.require(path, 'Datastore.Allocate');
}

function isVisible(world: World, caller: Caller, { volid }: Volume): boolean {
  try {
    requireVolumeAccess(caller, parseVolid(world, volid));
    return true;
  } catch (error) {
    if (error instanceof ApiError) return false;
    throw error;
  }
}

const usedBy = ({ content, size }: Volume): number => (content === 'images' ? Math.min(size, 4096) : size);

function listed(storage: Storage, volume: Volume): object {
  const { volid, content, format, size, ctime } = volume;
  const parent = volume.parent?.replace(/^[^:]+:/, '../') ?? null;
  const row = { volid, content, format, size, ctime };
  if (!volume.vmid) return row;
  const more = kindOf(storage).files ? { parent, used: usedBy(volume) } : { ctime: String(ctime) };
  return { ...row, vmid: Number(volume.vmid), ...more };
}

function volidOf({ storage, volume }: { storage: string; volume: string }): string {
  const named = /^([^:]+):/.exec(volume)?.[1];
  if (named && named !== storage) badParameters({ volume: `storage ID mismatch (${named} != ${storage})` });
  return named ? volume : `${storage}:${volume}`;
}

const allocation = {
  vmid: required(vmid),
  filename: required(text),
  size: required(matching(/^\d+[MG]?$/)),
  format: oneOf('raw qcow2 subvol vmdk'),
};

export const contentRoutes = [
  route(
    'GET /nodes/{node}/storage/{storage}/content',
    { allow: maySeeStorage, daemon: true, params: { content: text, vmid } },
    ({ world, caller, params }) => {
      const storage = requireStorage(world, params.node, params.storage);
      return world.volumes
        .on(params.node, storage)
        .filter(({ content }) => storage.content.includes(content) && (params.content ?? content) === content)
        .filter((volume) => (params.vmid ?? volume.vmid) === volume.vmid && isVisible(world, caller, volume))
        .sort((a, b) => a.volid.localeCompare(b.volid))
        .map((volume) => listed(storage, volume));
    },
  ),

  route(
    'POST /nodes/{node}/storage/{storage}/content',
    { allow: needs('/storage/{storage}', 'Datastore.AllocateSpace'), params: allocation },
    async ({ world, params: { node, filename, ...params } }) => {
      const storage = requireImageStorage(world, node, params.storage);
      const [, name = '', ending] = /^(.*?)(?:\.(raw|qcow2|vmdk))?$/s.exec(filename) ?? [];
      if (kindOf(storage).files && !ending) fail(`unable to parse volume filename '${filename}'`);
      if (!name.startsWith(`vm-${params.vmid}-`) || /[\s/]/.test(name)) {
        fail(`illegal name '${filename}' - should be 'vm-${params.vmid}-*'`);
      }
      const size = parseSize(/\d$/.test(params.size) ? `${params.size}K` : params.size);
      const order = { node, storage, vmid: params.vmid, name, size, format: ending ?? params.format };
      return (await world.volumes.allocate(order)).volid;
    },
  ),

  route('GET /nodes/{node}/storage/{storage}/content/{volume}', { daemon: true }, ({ world, caller, params }) => {
    const volid = volidOf(params);
    const name = parseVolid(world, volid);
    requireVolumeAccess(caller, name);
    const volume = world.volumes.find(params.node, volid) ?? fail(`volume_size_info on '${volid}' failed - no format`);
    const format = volume.format === 'iso' ? 'raw' : volume.format;
    return { path: pathOf(name), format, size: volume.virtualSize ?? volume.size, used: usedBy(volume) };
  }),

  // Nothing checks whether a VM still uses the volume.
  route(
    'DELETE /nodes/{node}/storage/{storage}/content/{volume}',
    { params: { delay: integer(1, 30) } },
    ({ world, caller, params }) => {
      const { node, storage, delay } = params;
      const volid = volidOf(params);
      const name = parseVolid(world, volid);
      caller.require(`/storage/${storage}`, 'Datastore.Allocate');
      const id = name.vmid ? `${name.vmid}@${storage}` : storage;
      const upid = world.tasks.start({ node, type: 'imgdel', id, owner: caller.id }, async (progress) => {
        const volume = world.volumes.find(node, volid);
        if (volume) await world.volumes.free(node, volume);
        else progress.log(`disk image '${pathOf(name)}' does not exist`);
        progress.log(`Removed volume '${volid}'`);
      });
      return world.tasks.resultWithin(upid, delay);
    },
  ),
];
