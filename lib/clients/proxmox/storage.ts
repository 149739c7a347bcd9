import * as z from 'zod';
import { IchorError } from '../../sdk/index.ts';
import type { ProxmoxReader } from './client.ts';
import { choices } from './cluster.ts';
import { ProxmoxError } from './errors.ts';
import { requirePrivileges } from './privileges.ts';
import { apiPath, looseFlag, looseNumber, looseText, wordList } from './wire.ts';

const storage = z
  .object({
    storage: looseText,
    type: z.string(),
    content: wordList,
    shared: looseFlag.default(false),
    enabled: looseFlag.default(true),
    active: looseFlag.default(true),
    avail: looseNumber.optional(),
    total: looseNumber.optional(),
  })
  .transform(({ storage: name, avail: available, ...rest }) => ({ name, available, ...rest }));
const storageList = z.array(storage);
const volumeList = z.array(z.object({ volid: z.string(), size: looseNumber.default(0) }));

/** `available` and `total` are in bytes. */
export type Storage = z.output<typeof storage>;
type Volume = z.output<typeof volumeList>[number];

export function listStorages(pve: ProxmoxReader, node: string): Promise<Storage[]> {
  return pve.get(apiPath`/nodes/${node}/storage`, storageList);
}

const definitions = z.array(z.object({ storage: looseText, sparse: looseFlag.default(false) }));

/** Whether a disk is sure to take up its whole size there from the start. */
export async function isThick(pve: ProxmoxReader, { name, type }: Storage): Promise<boolean> {
  if (type !== 'zfspool') return type === 'lvm';
  return (await pve.get('/storage', definitions)).some((one) => one.storage === name && !one.sparse);
}

/** How `ctx.planned` knows a storage that an earlier task makes, or lets take this content. */
export const contentOn = (storage: string, content: string): string => `${content} content on ${storage}`;

/** The storage, if the node can put this kind of content on it now. */
export async function requireStorage(
  pve: ProxmoxReader,
  node: string,
  name: string,
  content: string,
): Promise<Storage> {
  const all = await listStorages(pve, node);
  const fitting = all.filter((one) => one.enabled && one.content.includes(content)).map((one) => one.name);
  const found = all.find((one) => one.name === name);
  if (pve.ctx.check && pve.ctx.planned.has(contentOn(name, content)) && !found?.content.includes(content)) {
    return {
      type: '',
      shared: false,
      available: undefined,
      ...found,
      name,
      content: [content],
      enabled: true,
      active: true,
    };
  }
  if (!found) {
    await requirePrivileges(pve, `/storage/${name}`, [['Datastore.Audit', 'Datastore.AllocateSpace']], 'see it');
    throw new IchorError(`storage ${name} does not exist on node ${node}`, { hint: choices(name, fitting) });
  }
  if (!found.content.includes(content)) {
    const allow = `pvesm set ${name} --content ${[...found.content, content].sort().join(',')}`;
    const how = found.type === 'dir' ? `with "${allow}" on the node` : 'under Datacenter > Storage';
    throw new IchorError(`storage ${name} does not take ${content} content`, {
      hint: `Allow it ${how} or with ensure-storage-content, or use another storage. ${choices('', fitting)}`,
    });
  }
  if (found.enabled && found.active) return found;
  throw new IchorError(`storage ${name} is ${found.enabled ? 'not active' : 'disabled'} on node ${node}`, {
    hint: '"pvesm status" on the node says why.',
  });
}

export async function listVolumes(pve: ProxmoxReader, node: string, name: string, content: string): Promise<Volume[]> {
  try {
    return await pve.get(apiPath`/nodes/${node}/storage/${name}/content`, volumeList, { content });
  } catch (error) {
    if (!(error instanceof ProxmoxError && error.status === 500)) throw error;
    await requireStorage(pve, node, name, content);
    if (pve.ctx.check && pve.ctx.planned.has(contentOn(name, content))) return [];
    throw error;
  }
}
