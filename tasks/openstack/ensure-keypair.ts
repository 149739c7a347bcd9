import * as z from 'zod';
import { keypairs, openstackReader, openstackWriter, servers } from '../../lib/clients/openstack/index.ts';
import { defineTask, isUnknown, mustStay, orUnknown, presence } from '../../lib/sdk/index.ts';
import { labelOf, taskIdOf } from './support/ownership.ts';
import { requiring } from './support/params.ts';
import { requireKnown } from './support/references.ts';
import { stayingWhere } from './support/users.ts';

const publicKey = z
  .string()
  .trim()
  .regex(/^(ssh|ecdsa|sk)-[\w@.-]+ [\w+/]+=*( .*)?$/, 'must be one line of a .pub file, such as "ssh-ed25519 AAAA..."');

/** A key is the same key under any comment. */
const essenceOf = (key: string): string => key.trim().split(/\s+/).slice(0, 2).join(' ');

export default defineTask({
  name: 'openstack.ensure-keypair',
  summary: 'An SSH public key that new servers can be given.',
  description:
    'A keypair belongs to the user and cannot be marked, so it is known by its name. Giving that name another key ' +
    'needs `--allow destroy`, and does not reach the servers that exist. `ichor destroy` removes it only if it has ' +
    'this key and no server of the project that stays was made with it.',
  example: `- openstack.ensure-keypair:
    name: demo
    public_key: "{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"`,
  returns: { name: 'Its name.' },
  params: z
    .strictObject({
      name: z
        .string()
        .regex(/^\w([\w -]{0,200}[\w-])?$/, 'may hold only letters, digits, spaces, "_" and "-"')
        .describe("The keypair's name."),
      public_key: orUnknown(publicKey).optional().describe('The line for authorized_keys. Required.'),
      state: presence,
    })
    .superRefine(requiring('public_key')),
  id: ({ name }) => taskIdOf(keypairs, name),

  async observe({ name, public_key: wanted, state }, ctx) {
    const os = await openstackReader(ctx);
    const stored = (await os.show(keypairs, name))?.public_key;
    const isSame = stored !== undefined && typeof wanted === 'string' && essenceOf(stored) === essenceOf(wanted);
    if (!ctx.removing) {
      requireKnown(os, 'public_key', wanted);
      return { exists: stored !== undefined, isSame };
    }
    // The cluster's own key has the mark as its comment, which tells even when the secrets folder is lost.
    const isOurs = isSame || (isUnknown(wanted) && stored?.trim().endsWith(` ${(await ctx.cluster()).mark}`));
    if (stored === undefined || !(isOurs || state === 'absent')) return undefined;
    const users = await stayingWhere(os, servers, ({ key_name }) => key_name === name);
    return mustStay(ctx, labelOf(keypairs, name), state, users) ? undefined : { exists: true, isSame };
  },

  plan({ name }, actual) {
    const resource = labelOf(keypairs, name);
    if (!actual?.exists) return [{ action: 'create', resource, risk: 'safe' }];
    const note = 'it has another key now';
    return actual.isSame ? [] : [{ action: 'update', resource, field: 'public_key', risk: 'destroy', note }];
  },

  // No server may be given it while it holds another key.
  plannedAs: ({ name }) => [taskIdOf(keypairs, name)],

  async apply({ name, public_key }, { actual }, ctx) {
    const os = await openstackWriter(ctx);
    if (actual?.exists) await os.delete(keypairs, name);
    await os.send('compute', 'POST', keypairs.path, { keypair: { name, public_key } });
  },

  planRemoval: ({ name }, actual) =>
    actual ? [{ action: 'delete', resource: labelOf(keypairs, name), risk: 'destroy' }] : [],
  remove: async ({ name }, _work, ctx) => (await openstackWriter(ctx)).delete(keypairs, name),
  result: ({ name }) => ({ name }),
});
