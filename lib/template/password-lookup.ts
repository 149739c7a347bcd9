import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { expandHome } from '../common/home.ts';
import { UNKNOWN } from '../common/values.ts';
import { DIGITS, LOWER, passwordHash, randomSalt, randomText, UPPER } from './filters/password-hash.ts';
import type { Lookup } from './lookup.ts';
import { splitTerm } from './lookup.ts';
import { asArray, asInteger, asString, truthy } from './python/coerce.ts';
import { fail } from './python/errors.ts';
import { Random } from './python/random.ts';
import { str } from './python/text.ts';
import type { Dict, Value } from './python/values.ts';
import type { LookupEnvironment } from './types.ts';

const OPTIONS = ['length', 'chars', 'encrypt', 'seed'];
const NOWHERE = '/dev/null';

/** The constants of Python's `string` module. */
const ALPHABETS = new Map(
  Object.entries({
    ascii_letters: LOWER + UPPER,
    ascii_lowercase: LOWER,
    ascii_uppercase: UPPER,
    digits: DIGITS,
    hexdigits: `${DIGITS}abcdefABCDEF`,
    octdigits: DIGITS.slice(0, 8),
    punctuation: '!"#$%&\'()*+,-./:;<=>?@[\\]^_`{|}~',
  }),
);

function generate(options: Dict): string {
  const written = options.at('chars', ['ascii_letters', 'digits', '.,:-_']);
  // In text, two commas stand for one.
  const parts =
    typeof written === 'string'
      ? [...(written.includes(',,') ? [','] : []), ...written.split(',')]
      : asArray(written).map(str);
  const alphabet = parts
    .map((part) => ALPHABETS.get(part) ?? part)
    .join('')
    .replace(/["']/g, '');
  const length = Number(str(options.at('length', 20)));
  if (alphabet === '' || !Number.isInteger(length) || length < 1)
    fail('length must be a whole number, and chars cannot be empty');
  const seeded = options.has('seed') ? new Random(str(options.at('seed'))) : undefined;
  return randomText(length, alphabet, seeded && ((limit) => seeded.below(limit)));
}

function passwordAt(name: string, options: Dict, environment: LookupEnvironment): Value {
  const { searchPath, env, keepSecret, redact } = environment;
  const path = resolve(environment.playbookDirectory ?? searchPath.at(-1) ?? '.', expandHome(name, env.HOME));
  const stored = path !== NOWHERE && existsSync(path) ? environment.readText(path).trimEnd() : undefined;
  const [, password = generate(options), kept] =
    (stored !== undefined && /^(.*?)(?: salt=(\S*)(?: ident=.*)?)?$/s.exec(stored)) || [];
  const scheme = options.at('encrypt');
  const salt = kept ?? (scheme === null ? undefined : randomSalt());
  redact?.(password);
  if (path !== NOWHERE && (stored === undefined || salt !== kept)) {
    // What a dry run makes up is not what the run will.
    if (!keepSecret) return UNKNOWN;
    keepSecret(path, `${password}${salt === undefined ? '' : ` salt=${salt}`}\n`);
  }
  return scheme === null ? password : passwordHash(password, str(scheme), salt ?? '');
}

export const passwordLookup: Lookup = {
  options: OPTIONS,
  run: (terms, options, { environment }) =>
    terms.map((term) => passwordAt(...splitTerm(asString(term), options, OPTIONS), environment)),
};

/** Each kind of character: its switch, the option for the fewest of it, and its alphabet. */
const KINDS = [
  ['numbers', 'min_numeric', DIGITS],
  ['lower', 'min_lower', LOWER],
  ['upper', 'min_upper', UPPER],
  ['special', 'min_special', ALPHABETS.get('punctuation') ?? ''],
] as const;

export const randomStringLookup: Lookup = {
  options: ['length', 'base64', 'override_all', 'override_special', ...KINDS.flatMap((names) => names.slice(0, 2))],
  run(_terms, options) {
    let [all, needed] = ['', ''];
    for (const [kind, fewest, usual] of KINDS) {
      const alphabet = str(options.at(`override_${kind}`, usual));
      if (truthy(options.at(kind, true))) all += alphabet;
      needed += randomText(asInteger(options.at(fewest, 0)), alphabet);
    }
    const alphabet = str(options.at('override_all', all)) || fail('no kind of character is left');
    const characters = [...randomText(Math.max(0, asInteger(options.at('length', 8)) - needed.length), alphabet)];
    for (const character of needed) characters.splice(randomInt(characters.length + 1), 0, character);
    return [Buffer.from(characters.join('')).toString(truthy(options.at('base64')) ? 'base64' : 'utf8')];
  },
};
