import * as z from 'zod';
import { adminReader, apiPath } from '../../lib/clients/proxmox/index.ts';
import { flag, IchorError, mustStay, oneOrMany, presence, type ReadContext } from '../../lib/sdk/index.ts';
import { defineAccessTask } from './access/define.ts';
import { auditor } from './access/logins.ts';
import {
  deletion,
  grantResource,
  listGrants,
  listUsers,
  planFields,
  ROOT,
  tokenResource,
  type User,
  userResource,
} from './access/objects.ts';
import { expiry, groupName, line, userName } from './access/params.ts';
import { noteDepartingGrants } from './access/sharing.ts';
import { grantsOf, idsOf, requireGroups, TO_MODIFY_USERS, toAllocateUser } from './access/users.ts';

const detail = line.refine((text) => text !== '0', 'cannot be a lone 0, which Proxmox takes for none');

const params = z
  .strictObject({
    name: userName.describe('The user with its realm, such as ops@pve.'),
    comment: detail.optional().describe('A comment.'),
    email: detail.optional().describe('An email address.'),
    firstname: detail.optional().describe('The first name.'),
    lastname: detail.optional().describe('The last name.'),
    enable: flag.optional().describe('Whether the user and its tokens can log in.'),
    expire: expiry.optional().describe('When the account ends: a date such as 2030-01-31, or `never`.'),
    groups: oneOrMany(groupName)
      .nullable()
      .transform((groups) => [...new Set(groups)].sort())
      .optional()
      .describe('Exactly the groups that it is in. They must exist.'),
    password: z.string().min(8).max(64).optional().describe('For the realm pve. Set at creation and never compared.'),
    state: presence,
  })
  .refine(({ name, password }) => password === undefined || name.endsWith('@pve'), {
    message: 'can be set only for a user of the realm pve',
    path: ['password'],
  });
type Params = z.output<typeof params>;

function fieldsOf({ name: _name, password: _password, state: _state, ...fields }: Params): Partial<User> {
  return fields;
}

async function dependants(ctx: ReadContext, user: User): Promise<string[]> {
  if (user.userid === ROOT) return ['Proxmox itself'];
  const tokens = idsOf(user).map(tokenResource);
  const isAdmin = (await adminReader(ctx))?.identity === user.userid;
  return [...tokens.filter((token) => !ctx.leaving.has(token)), ...(isAdmin ? ['the admin login of this run'] : [])];
}

export default defineAccessTask<Params, User | undefined>({
  name: 'ensure-user',
  summary: 'A Proxmox user.',
  description:
    'Only the fields that are given are managed. Clusters may share a user, so it bears no mark, and is removed only ' +
    'when it has no token left. Changing it takes an admin login.',
  example: `- ensure-user:
    name: ops@pve
    email: ops@example.com
    expire: never`,
  returns: { name: 'The user with its realm.' },
  params,
  aliases: { userid: 'name' },
  secretParams: ['password'],
  id: ({ name }) => userResource(name),
  needs: ({ name }, changes) =>
    changes.every(({ action }) => action === 'update') ? TO_MODIFY_USERS : toAllocateUser(name),

  async observe({ name, groups = [], password, state }, ctx) {
    const pve = await auditor(ctx);
    const user = (await listUsers(pve)).find(({ userid }) => userid === name);
    if (ctx.removing) {
      if (!user || mustStay(ctx, userResource(name), state, await dependants(ctx, user))) return undefined;
      await noteDepartingGrants(ctx, userResource(name), grantsOf(await listGrants(pve), name).map(grantResource));
      return user;
    }
    await requireGroups(
      pve,
      groups.filter((group) => !user?.groups.includes(group)),
    );
    if (!user && password !== undefined && (await adminReader(ctx))?.exposesParams) {
      throw new IchorError(`the password of ${name} would show in the node's process list if it were set over SSH`, {
        hint: `Leave it out and run "pveum passwd ${name}" on the node, or log in without proxmox_ssh.`,
      });
    }
    return user;
  },

  plan: (wanted, user) => planFields<Partial<User>>(userResource(wanted.name), fieldsOf(wanted), user),

  async apply(wanted, { actual: user }, admin) {
    const { name, password, comment, email, firstname, lastname, enable, expire } = wanted;
    const fields = { comment, email, firstname, lastname, enable, expire, groups: wanted.groups?.join(',') };
    if (user) await admin.write('PUT', apiPath`/access/users/${name}`, fields);
    else await admin.write('POST', '/access/users', { userid: name, password, ...fields });
  },

  planRemoval: ({ name }, user) => (user ? [deletion(userResource(name))] : []),

  async remove({ name }, _work, admin) {
    await admin.write('DELETE', apiPath`/access/users/${name}`);
  },

  result: ({ name }) => ({ name }),
});
