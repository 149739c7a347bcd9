import { join } from 'node:path';
import * as z from 'zod';
import { generatePrivateKey, publicKeyOf } from '../../lib/clients/ssh/keys.ts';
import { defineTask, flag, UNKNOWN } from '../../lib/sdk/index.ts';

const FILE = 'ssh-key';

export default defineTask({
  name: 'ensure-ssh-key',
  summary: "An SSH key pair for the cluster's machines, kept in the secrets folder.",
  description: 'The Ed25519 key is made once and never replaced. Give its public half to cloud-init.',
  example: `- ensure-ssh-key: { use: true }
  register: ssh_key`,
  returns: {
    public_key: 'The line for authorized_keys.',
    path: 'Where the private key is kept.',
  },
  params: z.strictObject({
    use: flag
      .default(false)
      .describe(
        'Later tasks log in with it, and keep host keys in the secrets folder unless `ssh_known_hosts_file` is set.',
      ),
  }),
  id: () => 'ssh key',

  async observe(_params, ctx) {
    const secrets = await ctx.secrets();
    const [text, path] = [await secrets.read(FILE), secrets.location(FILE)];
    return { path, publicKey: text === undefined ? undefined : await publicKeyOf(text, path) };
  },

  plan: (_params, { publicKey }) => (publicKey ? [] : [{ action: 'create', resource: 'ssh key', risk: 'safe' }]),

  async apply(_params, _work, ctx) {
    await (await ctx.secrets()).write(FILE, await generatePrivateKey((await ctx.cluster()).mark));
  },

  async provide({ use }, ctx) {
    if (!use) return undefined;
    const secrets = await ctx.secrets();
    const key = await secrets.read(FILE);
    const knownHosts = (await ctx.vars.get('ssh_known_hosts_file')) ?? join(secrets.directory, 'known_hosts');
    return { ssh_known_hosts_file: knownHosts, ...(key && { ansible_ssh_private_key: key }) };
  },

  result: (_params, { publicKey, path }) => ({ public_key: publicKey ?? UNKNOWN, path }),
});
