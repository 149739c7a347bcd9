import * as z from 'zod';
import type { ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { looseFlag, looseText } from '../../../lib/clients/proxmox/index.ts';
import { parseComment } from '../../../lib/sdk/index.ts';
import { parseProperties } from '../vm/properties.ts';

const mapping = z
  .object({
    id: looseText,
    description: looseText.default(''),
    map: z.array(z.string()).default([]),
    mdev: looseFlag.default(false),
    'live-migration-capable': looseFlag.default(false),
  })
  .transform(({ id, description, map, mdev, 'live-migration-capable': liveMigration }) => ({
    name: id,
    ...parseComment(description),
    devices: map.map((entry) => parseProperties(entry)),
    mdev,
    liveMigration,
  }));
const mappingList = z.array(mapping);

export type PciMapping = z.output<typeof mapping>;

export function listPciMappings(pve: ProxmoxReader): Promise<PciMapping[]> {
  return pve.get('/cluster/mapping/pci', mappingList);
}
