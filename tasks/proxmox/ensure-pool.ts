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
  defineTask,
  formatComment,
  IchorError,
  type MarkedComment,
  mustStay,
  parseComment,
  planAdoption,
  presence,
  type WriteContext,
} from '../../lib/sdk/index.ts';
import { foresee, isForeseen } from '../shared/foreseen.ts';
import { deletion, planFields } from './access/objects.ts';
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

interface Actual {
  mark: string;
  /** Unset if there is no such pool, or none to remove. */
  pool?: MarkedComment;
}

const poolList = z.array(
  z.object({
    poolid: looseText,
    comment: looseText.default(''),
    members: z.array(z.object({ vmid: looseNumber.optional(), storage: looseText.optional() })).default([]),
  }),
);

const poolResource = (name: string): string => `pool ${name}`;

async function stayingMembers(pve: ProxmoxReader, name: string, allPools: readonly string[]): Promise<string[]> {
  const members = (await pve.get('/pools', poolList, { poolid: name }))[0]?.members ?? [];
  const vmids = members.flatMap(({ vmid }) => vmid ?? []);
  const guests = vmids.length > 0 ? await stayingGuests(pve, ({ vmid }) => vmids.includes(vmid)) : [];
  const children = allPools.filter((other) => other.startsWith(`${name}/`)).map(poolResource);
  return [
    ...guests.map(({ label }) => label),
    ...members.flatMap(({ storage }) => (storage === undefined ? [] : `storage ${storage}`)),
    ...children.filter((child) => !pve.ctx.leaving.has(child)),
  ];
}

async function requireParent(pve: ProxmoxReader, name: string, allPools: readonly string[]): Promise<void> {
  const parent = name.split('/').slice(0, -1).join('/');
  if (!parent || allPools.includes(parent) || (await isForeseen(pve.ctx, poolResource(parent)))) return;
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

async function writePool({ name, comment }: Params, { mark, pool }: Actual, ctx: WriteContext): Promise<void> {
  const marked = formatComment({ text: comment ?? pool?.text ?? '', mark });
  await (await proxmoxWriter(ctx)).write(pool ? 'PUT' : 'POST', '/pools', { poolid: name, comment: marked });
}

export default defineTask<Params, Actual>({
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
  id: ({ name }) => poolResource(name),

  async observe({ name, comment, state }, ctx) {
    const { mark } = await ctx.cluster();
    const pve = await proxmoxReader(ctx);
    const resource = poolResource(name);
    await requirePrivileges(pve, `/pool/${name}`, ['Pool.Audit'], 'see the pool');
    const pools = await pve.get('/pools', poolList);
    const names = pools.map(({ poolid }) => poolid);
    const found = pools.find(({ poolid }) => poolid === name);
    const pool = found && parseComment(found.comment);

    if (ctx.removing) {
      if (!pool || (pool.mark !== mark && state === 'present')) return { mark };
      if (mustStay(ctx, resource, state, await stayingMembers(pve, name, names))) return { mark };
    } else if (!pool) {
      await requireNewName(pve, name);
      await requireParent(pve, name, names);
      await foresee(ctx, resource, resource);
    } else if (pool.mark === mark && (comment ?? pool.text) === pool.text) {
      return { mark, pool };
    }
    await requirePrivileges(pve, `/pool/${name}`, ['Pool.Allocate'], 'change the pool');
    return { mark, pool };
  },

  plan({ name, comment }, { mark, pool }) {
    const resource = poolResource(name);
    const adoption = pool ? planAdoption(resource, pool, mark) : [];
    return [...adoption, ...planFields(resource, { comment }, pool && { comment: pool.text })];
  },

  apply: (wanted, { actual }, ctx) => writePool(wanted, actual, ctx),

  planRemoval: ({ name }, { mark, pool }) =>
    pool ? [...planAdoption(poolResource(name), pool, mark), deletion(poolResource(name))] : [],

  async remove(wanted, { actual, changes }, ctx) {
    // Consent to adopt is not consent to delete.
    if (!changes.some(({ action }) => action === 'delete')) return writePool(wanted, actual, ctx);
    await (await proxmoxWriter(ctx)).write('DELETE', '/pools', { poolid: wanted.name });
  },

  result: ({ name }) => ({ name }),
});
