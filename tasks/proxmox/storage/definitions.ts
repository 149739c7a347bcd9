import * as z from 'zod';
import type { ProxmoxReader, Rights } from '../../../lib/clients/proxmox/index.ts';
import { apiPath, looseFlag, looseText, requirePrivileges, wordList } from '../../../lib/clients/proxmox/index.ts';
import { IchorError, oneOrMany } from '../../../lib/sdk/index.ts';

export const TO_DEFINE_STORAGE: Rights[] = [['/storage', 'Datastore.Allocate']];

export const contentTypes = oneOrMany(z.enum(['images', 'rootdir', 'iso', 'vztmpl', 'backup', 'snippets', 'import']));

/** What storages of blocks can hold. */
const DISKS = ['images', 'rootdir'];
const OF_BLOCKS = ['lvm', 'lvmthin', 'zfspool', 'zfs', 'rbd', 'iscsi', 'iscsidirect'];

const definition = z
  .looseObject({
    storage: looseText,
    type: z.string(),
    content: wordList,
    nodes: wordList,
    disable: looseFlag.default(false),
    digest: z.string(),
  })
  .transform(({ storage, type, content, nodes, disable, digest, ...rest }) => ({
    ...{ name: storage, type, content, nodes, enabled: !disable, digest },
    options: Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, String(value)])),
  }));
const definitionList = z.array(definition);

export type StorageDefinition = z.output<typeof definition>;

export const storagePath = (name: string): string => apiPath`/storage/${name}`;

/** Reading one by itself takes Datastore.Allocate, and the list does not. */
export function listDefinitions(pve: ProxmoxReader): Promise<StorageDefinition[]> {
  return pve.get('/storage', definitionList);
}

export async function findDefinition(pve: ProxmoxReader, name: string): Promise<StorageDefinition | undefined> {
  await requirePrivileges(pve, `/storage/${name}`, [['Datastore.Audit', 'Datastore.AllocateSpace']], 'see it');
  return (await listDefinitions(pve)).find((one) => one.name === name);
}

export function refuseUnfitContent(name: string, type: string, content: readonly string[]): void {
  const unfit = content.find((kind) =>
    type === 'pbs' ? kind !== 'backup' : OF_BLOCKS.includes(type) && !DISKS.includes(kind),
  );
  if (unfit)
    throw new IchorError(`storage ${name} is ${type}, and cannot hold ${unfit}`, {
      hint: 'Use a storage of files, such as a dir or an nfs.',
    });
}
