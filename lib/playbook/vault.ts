import { createDecipheriv, createHmac, pbkdf2Sync, timingSafeEqual } from 'node:crypto';
import { IchorError, type Position } from '../common/errors.ts';

const MARK = '$ANSIBLE_VAULT;';
const ROUNDS = 10_000;

export class VaultError extends IchorError {}

export function isVaulted(text: string): boolean {
  return text.startsWith(MARK);
}

function fromHex(text: string | undefined): Buffer | undefined {
  return text && text.length % 2 === 0 && !/[^0-9a-f]/i.test(text) ? Buffer.from(text, 'hex') : undefined;
}

/** Decrypts Ansible Vault text of format 1.1 or 1.2, trying each password. `what` names it in errors. */
export function decryptVault(text: string, passwords: readonly string[], what: string, position?: Position): Buffer {
  const refuse = (message: string, hint: string): IchorError =>
    new VaultError(`${what} ${message}`, { hint, position });
  const [header = '', ...lines] = text.trim().split(/\s+/);
  const [, version, cipher] = header.split(';');
  if (!isVaulted(header))
    throw refuse(`does not start with ${MARK}`, 'Paste what ansible-vault encrypt_string prints.');
  if ((version !== '1.1' && version !== '1.2') || cipher !== 'AES256') {
    throw refuse(
      `is in the Vault format ${version};${cipher}`,
      'Formats 1.1 and 1.2 are read. Run ansible-vault rekey.',
    );
  }
  const [salt, signature, encrypted] = (fromHex(lines.join(''))?.toString('latin1').split('\n') ?? []).map(fromHex);
  if (!salt || signature?.length !== 32 || !encrypted) {
    throw refuse('is damaged Vault text', 'Restore it from version control, or encrypt it again.');
  }
  if (passwords.length === 0) {
    throw refuse('is encrypted with Ansible Vault', 'Give --vault-password-file FILE or --ask-vault-pass.');
  }
  for (const password of passwords) {
    const keys = pbkdf2Sync(password, salt, ROUNDS, 80, 'sha256');
    if (!timingSafeEqual(createHmac('sha256', keys.subarray(32, 64)).update(encrypted).digest(), signature)) continue;
    const padded = createDecipheriv('aes-256-ctr', keys.subarray(0, 32), keys.subarray(64)).update(encrypted);
    return padded.subarray(0, padded.length - (padded.at(-1) ?? 0));
  }
  throw refuse(
    'could not be decrypted: the Vault password is wrong, or the text was altered',
    'Check the password given with --vault-password-file or --ask-vault-pass.',
  );
}
