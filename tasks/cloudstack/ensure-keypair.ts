import { createHash } from 'node:crypto';
import * as z from 'zod';
import {
  type CloudStackReader,
  cloudstackReader,
  cloudstackWriter,
  type Keypair,
  listInstances,
  listKeypairs,
  sameName,
} from '../../lib/clients/cloudstack/index.ts';
import {
  defineTask,
  IchorError,
  isUnknown,
  mustStay,
  orUnknown,
  presence,
  UNKNOWN,
  type Unknown,
} from '../../lib/sdk/index.ts';
import { isLeaving, keypairId, plainName } from './ownership.ts';

const PUBLIC_KEY = /^((?:ssh-(?:rsa|dss|ed25519)|ecdsa-sha2-nistp\d+))\s+(AAAA[A-Za-z\d+/]+=*)(?:[ \t].*)?$/;

const publicKey = z
  .string()
  .trim()
  .regex(PUBLIC_KEY, 'must be one line of an RSA, ECDSA or Ed25519 .pub file')
  .transform((line) => line.replace(PUBLIC_KEY, '$1 $2'));

const params = z
  .strictObject({
    name: plainName.describe("The keypair's name."),
    public_key: orUnknown(publicKey).optional().describe('A line like `ssh-ed25519 AAAA...`. Needed unless absent.'),
    state: presence,
  })
  .refine(({ public_key, state }) => public_key !== undefined || state === 'absent', 'a keypair needs public_key');
type Params = z.output<typeof params>;

function fingerprintOf({ public_key }: Params): string | Unknown {
  if (public_key === undefined || isUnknown(public_key)) return UNKNOWN;
  const digest = createHash('md5').update(public_key.split(' ')[1] ?? '', 'base64');
  return digest.digest('hex').replace(/..(?!$)/g, '$&:');
}

async function usersOf(cloud: CloudStackReader, { name }: Keypair): Promise<string[]> {
  const { mark } = await cloud.ctx.cluster();
  return (await listInstances(cloud))
    .filter((instance) => instance.keypairs.some((its) => sameName(its, name)) && !isLeaving(cloud.ctx, instance, mark))
    .map((instance) => `instance ${instance.name}`);
}

export default defineTask<Params, Keypair | undefined>({
  name: 'cloudstack.ensure-keypair',
  summary: 'A CloudStack SSH keypair with this public key.',
  description:
    'A keypair cannot be marked, so it is matched by name. One with another key is replaced only with ' +
    '"--allow destroy", and instances keep the key that they were given. `ichor destroy` removes it if it has this ' +
    'key and no instance uses it.',
  example: `- cloudstack.ensure-keypair:
    name: lab
    public_key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMEEG2E7RhlVtYlntIxj7Gx1YxdPQ5V/mCXNWHnTViF1
  register: keypair`,
  returns: {
    name: 'Its name. Unknown while it holds another key, so that no instance is given that one.',
    fingerprint: "The key's MD5 fingerprint.",
  },
  params,
  id: ({ name }) => keypairId(name),

  async observe(wanted, ctx) {
    const { name, state } = wanted;
    const cloud = await cloudstackReader(ctx);
    const all = await listKeypairs(cloud);
    const found = all.find((keypair) => sameName(keypair.name, name));
    const holder = all.find(({ fingerprint }) => fingerprint === fingerprintOf(wanted));
    if (ctx.removing) {
      if (!found) return undefined;
      if (state === 'present' && found !== holder) {
        ctx.warn(`Keeping ${keypairId(name)}, which does not hold the playbook's key.`);
        return undefined;
      }
      return mustStay(ctx, keypairId(name), state, await usersOf(cloud, found)) ? undefined : found;
    }
    if (holder && holder !== found && !ctx.resultOnly) {
      throw new IchorError(`this key is registered as "${holder.name}", and CloudStack takes a key only once`, {
        hint: `Use the name ${holder.name}, or another key.`,
      });
    }
    return found;
  },

  plan(wanted, found) {
    const [resource, to] = [keypairId(wanted.name), fingerprintOf(wanted)];
    if (!found) return [{ action: 'create', resource, risk: 'safe' }];
    if (found.fingerprint === to) return [];
    const note = 'instances keep the key that they have';
    return [{ action: 'update', resource, field: 'fingerprint', from: found.fingerprint, to, risk: 'destroy', note }];
  },

  async apply({ name, public_key }, { actual }, ctx) {
    if (typeof public_key !== 'string') throw new IchorError('public_key is not known yet');
    const cloud = await cloudstackWriter(ctx);
    if (actual) await cloud.write('deleteSSHKeyPair', { name: actual.name });
    await cloud.write('registerSSHKeyPair', { name, publickey: public_key });
  },

  async remove({ name }, _work, ctx) {
    await (await cloudstackWriter(ctx)).write('deleteSSHKeyPair', { name });
  },

  result: (wanted, found, unapplied) => ({
    name: unapplied.some(({ field }) => field === 'fingerprint') ? UNKNOWN : wanted.name,
    fingerprint: unapplied.length > 0 ? fingerprintOf(wanted) : (found?.fingerprint ?? null),
  }),
});
