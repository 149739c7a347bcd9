import * as z from 'zod';
import type { ReadContext } from '../../../lib/sdk/index.ts';
import { oneOrMany } from '../../../lib/sdk/index.ts';

const names = oneOrMany(z.string()).default([]);
const variables = z.object({ proxmox_maintenance: names, proxmox_lost: names });

export type Absence = 'maintenance' | 'lost';

/** The nodes that the inventory has put in maintenance or given up. */
export async function absentNodes(ctx: ReadContext): Promise<Map<string, Absence>> {
  const { proxmox_maintenance, proxmox_lost } = await ctx.vars.read(variables);
  return new Map([
    ...proxmox_maintenance.map((node) => [node, 'maintenance'] as const),
    ...proxmox_lost.map((node) => [node, 'lost'] as const),
  ]);
}
