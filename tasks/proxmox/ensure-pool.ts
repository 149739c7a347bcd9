import * as z from 'zod';
import {
  looseNumber,
  looseText,
  type ProxmoxReader,
  proxmoxReader,
  proxmoxWriter,
  requirePrivileges,
  version,
} from '../../lib/clients/proxmox/index.ts';
import {
  defineResource,
  formatComment,
  IchorError,
  type MarkedComment,
  parseComment,
  presence,
  type WriteContext,
} from '../../lib/sdk/index.ts';
import { mayBeMissing } from '../shared/may-be-missing.ts';
import { line } from './access/params.ts';
import { stayingGuests } from './shared/in-use.ts';

const params = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]+(\/[\w.-]+){0,2}$/, 'may hold only letters, digits, ".", "_" and "-", in at most three levels')
    .describe('The name of the pool, or parent/name for a nested one.'),
  comment: line.optional().describe('A comment. The ownership mark is added to it.'),
  state: presence,
});
type Params = z.output<typeof params>;

type Pool = MarkedComment & { name: string };

const poolList = z.array(
  z.object({
    poolid: looseText,
    comment: looseText.default(''),
    members: z.array(z.object({ vmid: looseNumber.optional(), storage: looseText.optional() })).default([]),
  }),
);

const poolResource = (name: string): string => `pool ${name}`;

async function listPools(pve: ProxmoxReader): Promise<Pool[]> {
  return (await pve.get('/pools', poolList)).map(({ poolid, comment }) => ({ name: poolid, ...parseComment(comment) }));
}

async function stayingMembers(pve: ProxmoxReader, name: string): Promise<string[]> {
  const members = (await pve.get('/pools', poolList, { poolid: name }))[0]?.members ?? [];
  const vmids = members.flatMap(({ vmid }) => vmid ?? []);
  const guests = vmids.length > 0 ? await stayingGuests(pve, ({ vmid }) => vmids.includes(vmid)) : [];
  const children = (await listPools(pve)).flatMap((other) =>
    other.name.startsWith(`${name}/`) ? poolResource(other.name) : [],
  );
  return [
    ...guests.map(({ label }) => label),
    ...members.flatMap(({ storage }) => (storage === undefined ? [] : `storage ${storage}`)),
    ...children.filter((child) => !pve.ctx.leaving.has(child)),
  ];
}

async function requireParent(pve: ProxmoxReader, name: string): Promise<void> {
  const parent = name.split('/').slice(0, -1).join('/');
  if (!parent || mayBeMissing(pve.ctx, poolResource(parent))) return;
  if ((await listPools(pve)).some((pool) => pool.name === parent)) return;
  await requirePrivileges(pve, `/pool/${parent}`, ['Pool.Audit'], 'see the parent pool');
  throw new IchorError(`pool ${parent}, the parent of ${name}, does not exist`, { hint: 'Make it first.' });
}

/** A pool from before the rule may have any name. */
async function requireNewName(pve: ProxmoxReader, name: string): Promise<void> {
  if (/(^|\/)[a-z][^/]*$/i.test(name) || (await version(pve)).major < 9) return;
  throw new IchorError(`pool ${name} cannot be made`, {
    hint: 'Since Proxmox VE 9, its name must start with a letter.',
  });
}

function requireAllocate(pve: ProxmoxReader, name: string): Promise<void> {
  return requirePrivileges(pve, `/pool/${name}`, ['Pool.Allocate'], 'change the pool');
}

async function writePool(method: 'POST' | 'PUT', { name, ...comment }: Pool, ctx: WriteContext): Promise<void> {
  await (await proxmoxWriter(ctx)).write(method, '/pools', { poolid: name, comment: formatComment(comment) });
}

export default defineResource<Params, Pool, void>({
  name: 'ensure-pool',
  summary: 'A Proxmox resource pool.',
  description:
    'VMs join it through the `pool` of ensure-vm. It is removed only when it is empty. Making or changing it takes ' +
    'Pool.Allocate.',
  example: `- ensure-pool:
    name: lab
    comment: The lab cluster`,
  returns: { name: 'The name of the pool.' },
  params,
  aliases: { poolid: 'name' },
  label: ({ name }) => poolResource(name),

  // With no `all`, prune leaves pools alone.
  async find({ name }, ctx) {
    const pve = await proxmoxReader(ctx);
    await requirePrivileges(pve, `/pool/${name}`, ['Pool.Audit'], 'see the pool');
    return (await listPools(pve)).find((pool) => pool.name === name);
  },

  async related({ name, comment }, pool, ctx) {
    const pve = await proxmoxReader(ctx);
    if (!pool) {
      await requireNewName(pve, name);
      await requireParent(pve, name);
    }
    const isSettled = pool?.mark !== undefined && (comment ?? pool.text) === pool.text;
    if (!isSettled) await requireAllocate(pve, name);
  },

  mark: {
    read: ({ mark }) => mark,
    write: (_wanted, { item, mark }, ctx) => writePool('PUT', { ...item, mark }, ctx),
  },

  differences: ({ comment }, { text }) => [{ field: 'comment', from: text, to: comment }],
  create: ({ name, comment: text = '' }, { mark }, ctx) => writePool('POST', { name, text, mark }, ctx),
  update: ({ name, comment: text = '' }, { mark }, ctx) => writePool('PUT', { name, text, mark }, ctx),

  async usedBy({ name }, _pool, ctx) {
    const pve = await proxmoxReader(ctx);
    const members = await stayingMembers(pve, name);
    if (members.length === 0) await requireAllocate(pve, name);
    return members;
  },

  delete: async ({ name }, _work, ctx) => (await proxmoxWriter(ctx)).write('DELETE', '/pools', { poolid: name }),
});
