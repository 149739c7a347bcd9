import * as z from 'zod';
import type { ProxmoxReader, Storage } from '../../lib/clients/proxmox/index.ts';
import { listStorages, listVolumes, proxmoxReader, requireEntitled } from '../../lib/clients/proxmox/index.ts';
import { defineTask } from '../../lib/sdk/index.ts';
import { removeFile, toDeleteFrom, usersOfFile } from './iso/removal.ts';
import { onlineNodes } from './vm/observe/list.ts';
import { storageName } from './vm/params/devices.ts';

/** As `ensure-iso` names what it fetches from the Image Factory. */
const TALOS_FILE = /^[^:]+:(iso|import)\/talos-v[\w.-]+-[\da-f]{12}-[\w-]+\.(iso|qcow2)$/;

const params = z.strictObject({
  storage: storageName.default('local').describe('The storage.'),
  keep: z
    .array(z.string())
    .min(1)
    .describe('The volumes that stay although no VM has them, such as the `volid` of `ensure-iso`.'),
});

interface Old {
  node: string;
  volid: string;
}

const resourceOf = ({ node, volid }: Old): string => `iso ${volid} on ${node}`;

async function oldOn(pve: ProxmoxReader, node: string, storage: Storage, keep: readonly string[]): Promise<Old[]> {
  const old: Old[] = [];
  for (const content of ['iso', 'import'].filter((kind) => storage.content.includes(kind))) {
    for (const { volid } of await listVolumes(pve, node, storage.name, content)) {
      if (!TALOS_FILE.test(volid) || keep.includes(volid)) continue;
      const users = await usersOfFile(pve, volid, (guest) => storage.shared || guest.node === node);
      if (users.length === 0) old.push({ node, volid });
    }
  }
  return old;
}

export default defineTask<z.output<typeof params>, Old[]>({
  name: 'remove-old-isos',
  summary: 'A storage with no Talos ISO or disk image that nothing needs any more, on any node that is up.',
  description:
    'It deletes only what `ensure-iso` fetched from the Image Factory, and so can fetch again, and only if no VM of any ' +
    "cluster has it in a drive. It takes Datastore.Allocate or an admin login. Another cluster's spare ISO goes too, " +
    'unless `keep` names it.',
  example: `- remove-old-isos:
    storage: local
    keep: ["{{ iso.volid }}"]
  run_once: true`,
  returns: {},
  params,
  id: ({ storage }) => `old ISOs on ${storage}`,

  async observe({ storage: name, keep }, ctx) {
    const pve = await proxmoxReader(ctx);
    const old: Old[] = [];
    for (const node of [...(await onlineNodes(pve))].sort()) {
      const storage = (await listStorages(pve, node)).find((one) => one.name === name && one.enabled && one.active);
      if (storage) old.push(...(await oldOn(pve, node, storage, keep)));
      if (storage?.shared) break;
    }
    if (old.length > 0) await requireEntitled(ctx, toDeleteFrom(name), 'delete an ISO');
    return old;
  },
  plan: (_params, old) => old.map((one) => ({ action: 'delete', resource: resourceOf(one), risk: 'safe' })),
  async apply(_params, { actual, changes }, ctx) {
    for (const one of actual) {
      if (changes.some(({ resource }) => resource === resourceOf(one))) await removeFile(ctx, one.node, one.volid);
    }
  },
});
