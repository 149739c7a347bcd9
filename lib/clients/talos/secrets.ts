// Which parts of a config are credentials.
import { REDACTED } from '../../common/secret-text.ts';
import { isMapping } from '../../common/values.ts';
import type { ReadContext } from '../../sdk/index.ts';

/** Keys whose values are, or often hold, credentials. Everything beneath such a key counts. */
const SECRET_KEY =
  /^(key|auth|env|environment|contents?|headers?|extraManifestHeaders)$|(token|secret|password|passphrase|privateKey|presharedKey)$/i;

/** Credentials within a longer text. The second group of each is the secret, and the first leads up to it. */
const EMBEDDED = [
  // A URL's password, which may be written without escapes. Digits before a path are a port.
  /(:\/\/[^\s/:?#[]{0,256}:)(?!\d*[/?#,])(\S{1,4096})(?=@)/g,
  // A token in the place of a URL's user.
  /(:\/\/)([^\s/:?#@]{1,4096})(?=@)/g,
  // In a query, a flag or a kernel argument.
  /((?:token|secret|password|passwd|passphrase|signature|\bsig|(?:api|access|auth)[-_]?key)=)([^\s&]+)/gi,
];

function isSecretPath(path: readonly string[]): boolean {
  return path.some((key) => SECRET_KEY.test(key)) || path.at(-1) === 'crt' || path.join('.') === 'cluster.id';
}

export function withoutEmbeddedSecrets(text: string): string {
  return EMBEDDED.reduce((rest, pattern) => rest.replace(pattern, `$1${REDACTED}`), text);
}

function mapLeaves(
  value: unknown,
  path: readonly string[],
  map: (leaf: unknown, isSecret: boolean) => unknown,
): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, path, map));
  if (!isMapping(value)) return value === undefined ? value : map(value, isSecretPath(path));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, [...path, key], map)]));
}

/** A copy of the part of a config that is at `path`, fit for output. */
export function withoutSecrets(value: unknown, path: readonly string[]): unknown {
  return mapLeaves(value, path, (leaf, isSecret) => {
    if (isSecret) return REDACTED;
    return typeof leaf === 'string' || typeof leaf === 'bigint' ? withoutEmbeddedSecrets(String(leaf)) : leaf;
  });
}

/** Short values under a secret's key are words like `true`, which must not be blanked out of all output. */
const MIN_SECRET_LENGTH = 12;

/** Keeps a config's secrets out of whatever else may quote them, such as an error of talosctl's. */
export function redactSecretsIn(ctx: ReadContext, value: unknown): void {
  mapLeaves(value, [], (leaf, isSecret) => {
    if (typeof leaf !== 'string') return;
    const embedded = EMBEDDED.flatMap((pattern) => [...leaf.matchAll(pattern)].map(([, , secret = '']) => secret));
    for (const secret of [...(isSecret ? [leaf] : []), ...embedded]) {
      if (secret.length >= MIN_SECRET_LENGTH) ctx.redact(secret);
    }
  });
}
