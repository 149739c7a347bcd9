import { createHash, randomUUID } from 'node:crypto';
import { badParameter, type Request } from './request.ts';
import { type Commands, type Keypair, sameName, type World } from './world.ts';

const KEY = /^((?:ssh-(?:rsa|dss|ed25519)|ecdsa-sha2-nistp(?:256|384|521)) ([A-Za-z\d+/]+=*))(?:\s|$)/;

function shown(world: World, keypair: Keypair): { id: string } {
  const { id, name, fingerprint } = keypair;
  return Object.assign({ id, name, fingerprint }, world.shownOwner(keypair));
}

function keypairNamed(world: World, account: string, name: string): Keypair {
  const found = world.keypairs.values().find((one) => one.account === account && sameName(one.name, name));
  if (!found) throw badParameter(`A key pair with name '${name}' does not exist for account ${account}`);
  return found;
}

/** The keys that a deployment or a reset names. */
export function requestedKeys(world: World, request: Request, account: string): Keypair[] {
  const names = request.list('keypairs') ?? [request.text('keypair') ?? []].flat();
  return names.map((name) => keypairNamed(world, account, name));
}

export const keypairCommands: Commands = {
  listSSHKeyPairs(world, request) {
    const matches = world
      .owned(world.keypairs, request)
      .filter(({ name }) => sameName(name, request.text('name') ?? name))
      .map((keypair) => shown(world, keypair));
    return world.page(request, 'sshkeypair', matches);
  },

  registerSSHKeyPair(world, request) {
    const name = request.required('name');
    const [, publicKey, blob = ''] = KEY.exec(request.required('publickey')) ?? [];
    if (!publicKey) throw badParameter('Public key is invalid');
    const others = world.owned(world.keypairs, request);
    if (others.some((other) => sameName(other.name, name))) {
      throw badParameter(`A key pair with name '${name}' already exists for this account.`);
    }
    if (others.some((other) => other.publicKey === publicKey)) {
      throw badParameter(`A key pair with key '${publicKey}' already exists for this account.`);
    }
    const fingerprint = createHash('md5').update(blob, 'base64').digest('hex').match(/../g)?.join(':') ?? '';
    const keypair = { id: randomUUID(), name, account: world.accountOf(request), publicKey, fingerprint };
    world.keypairs.set(keypair.id, keypair);
    return { keypair: shown(world, keypair) };
  },

  deleteSSHKeyPair(world, request) {
    world.keypairs.delete(keypairNamed(world, world.accountOf(request), request.required('name')).id);
    return { success: 'true' };
  },
};
