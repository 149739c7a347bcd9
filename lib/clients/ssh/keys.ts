import { IchorError } from '../../sdk/index.ts';

/** An Ed25519 key in OpenSSH's format. */
export async function generatePrivateKey(comment = ''): Promise<string> {
  const { utils } = (await import('ssh2')).default;
  for (;;) {
    const key = utils.generateKeyPairSync('ed25519', { comment }).private;
    // The library drops a leading zero byte, which spoils one key in 256.
    if (!(utils.parseKey(key) instanceof Error)) return key;
  }
}

/** The line for authorized_keys. `where` names the key in an error. */
export async function publicKeyOf(privateKey: string, where: string): Promise<string> {
  const key = (await import('ssh2')).default.utils.parseKey(privateKey);
  if (key instanceof Error || !key.isPrivateKey()) {
    throw new IchorError(`${where} is not a private key without a passphrase`, { hint: 'Restore it from a backup.' });
  }
  return `${key.type} ${key.getPublicSSH().toString('base64')} ${key.comment}`.trim();
}
