import * as z from 'zod';
import { didYouMean } from '../../common/suggest.ts';
import { IchorError, NotYet } from '../../sdk/index.ts';
import type { ProxmoxReader } from './client.ts';
import { looseFlag, looseNumber, looseText, wordList } from './wire.ts';

const versionReply = z.object({ version: looseText }).transform(({ version: text }) => {
  const [major = 0, minor = 0] = text.split('.').map((part) => Number.parseInt(part, 10));
  return { major, minor, text };
});

const nodeList = z.array(
  z
    .object({
      node: looseText,
      status: z.string().optional(),
      maxcpu: looseNumber.optional(),
      maxmem: looseNumber.optional(),
      mem: looseNumber.default(0),
    })
    // A node's status is "unknown" while its statistics are late, which does not keep it from answering.
    .transform(({ node, status, maxcpu, maxmem, mem }) => ({
      name: node,
      online: status !== 'offline',
      cpus: maxcpu,
      memory: maxmem,
      memoryUsed: mem,
    })),
);

const guest = z.object({
  vmid: looseNumber,
  node: looseText,
  /** `qemu` or `lxc`. */
  type: z.string(),
  /** Like `status` and `template`, up to ten seconds old, and missing for a new guest. */
  name: looseText.optional(),
  status: z.string().optional(),
  template: looseFlag.default(false),
  tags: wordList,
  pool: looseText.optional(),
  lock: z.string().optional(),
  /** In bytes. */
  maxmem: looseNumber.default(0),
  /** Set for one that is under HA. */
  hastate: z.string().optional(),
});
const guestList = z.array(guest);

export type Guest = z.output<typeof guest>;

export function version(pve: ProxmoxReader): Promise<z.output<typeof versionReply>> {
  return pve.get('/version', versionReply);
}

export function listNodes(pve: ProxmoxReader): Promise<z.output<typeof nodeList>> {
  return pve.get('/nodes', nodeList);
}

/** The VMs and containers of the whole cluster that the identity may see. */
export function listGuests(pve: ProxmoxReader): Promise<Guest[]> {
  return pve.get('/cluster/resources', guestList, { type: 'vm' });
}

const statusList = z.array(z.object({ type: z.string(), name: looseText }));

/** A single node is in no cluster. */
export async function clusterNameOf(pve: ProxmoxReader): Promise<string | undefined> {
  return (await pve.get('/cluster/status', statusList)).find(({ type }) => type === 'cluster')?.name;
}

/** The next step when a name is not among those that exist. */
export function choices(name: string, existing: readonly string[]): string {
  const known = existing.length > 0 ? `Choose from: ${[...existing].sort().join(', ')}.` : 'There is none to choose.';
  return [didYouMean(name, existing), known].filter(Boolean).join(' ');
}

/** Proxmox takes the name of a node that it does not have in most of its settings. */
export async function requireNodes(pve: ProxmoxReader, names: readonly string[]): Promise<void> {
  const known = names.length > 0 ? (await listNodes(pve)).map(({ name }) => name) : [];
  const stranger = names.find((name) => !known.includes(name));
  if (stranger) throw new IchorError(`Proxmox has no node ${stranger}`, { hint: choices(stranger, known) });
}

/** The named node, or the only one there is. It must be online. */
export async function chooseNode(pve: ProxmoxReader, name?: string): Promise<string> {
  const nodes = await listNodes(pve);
  const names = nodes.map((node) => node.name);
  if (name === undefined && nodes.length !== 1) {
    throw new IchorError(`the Proxmox cluster has ${nodes.length} nodes, and none is chosen`, {
      hint: `Set proxmox_node to one of: ${names.sort().join(', ')}.`,
    });
  }
  const node = nodes.find((candidate) => name === undefined || candidate.name === name);
  if (!node) throw new IchorError(`Proxmox has no node ${name}`, { hint: choices(name ?? '', names) });
  if (node.online) return node.name;
  throw offlineError(
    pve,
    `the Proxmox node ${node.name} is offline`,
    'Bring it back, or choose another node. If it is off for a while or for good, list it in proxmox_maintenance or proxmox_lost.',
  );
}

/** A task that is only observed for its result is deferred instead, so that hosts on other nodes can be looked after. */
export function offlineError({ ctx }: ProxmoxReader, message: string, hint: string): IchorError {
  if (!ctx.resultOnly) return new IchorError(message, { hint });
  ctx.warn(message);
  return new NotYet(message, { hint });
}
