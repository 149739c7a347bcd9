import { randomInt } from 'node:crypto';
import { encrypt } from 'unixcrypt';
import { remember } from '../../common/values.ts';
import type { Builtins } from '../python/builtin.ts';
import { builtin } from '../python/builtin.ts';
import { asInteger, asString } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { checkItems } from '../python/limits.ts';
import { str } from '../python/text.ts';

export const [LOWER, DIGITS] = ['abcdefghijklmnopqrstuvwxyz', '0123456789'];
export const UPPER = LOWER.toUpperCase();

/** Each scheme's prefix, and the rounds that Ansible gives it. */
const SCHEMES: Record<string, [string, number]> = { sha512: ['6', 656_000], sha256: ['5', 535_000] };
const UNSTATED_ROUNDS = 5000;

/** A hash takes a second, and each host asks for it several times. */
const hashes = new Map<string, string>();

export function randomText(length: number, alphabet: string, below: (limit: number) => number = randomInt): string {
  const characters = [...alphabet];
  checkItems(length);
  return Array.from({ length }, () => characters[below(characters.length)]).join('');
}

export const randomSalt = (length = 16): string => randomText(length, `${LOWER}${UPPER}${DIGITS}./`);

export function passwordHash(password: string, scheme: string, salt: string, rounds?: number): string {
  const name = scheme.replace(/_crypt$/, '');
  const [id, usual] =
    (Object.hasOwn(SCHEMES, name) && SCHEMES[name]) || fail(`${scheme} is not supported`, 'Use sha512 or sha256.');
  if (!/^[./\dA-Za-z]{0,16}$/.test(salt)) fail('a salt is up to 16 letters, digits, dots and slashes');
  const count = rounds ?? usual;
  if (count < 1000 || count > 5_000_000) fail('rounds must be from 1000 to 5000000');
  const setting = `$${id}$${count === UNSTATED_ROUNDS ? '' : `rounds=${count}$`}${salt}`;
  return remember(hashes, `${setting}\0${password}`, () => encrypt(password, setting));
}

export const PASSWORD_FILTERS: Builtins = {
  password_hash: builtin(
    'secret hashtype? salt? salt_size? rounds?',
    (secret, scheme = 'sha512', salt = null, size = null, rounds = null) =>
      passwordHash(
        asString(secret),
        asString(scheme),
        salt === null ? randomSalt(asInteger(size ?? 16)) : str(salt),
        rounds === null ? undefined : asInteger(rounds),
      ),
  ),
};
