// Decides what of values and objects may be shown.
import type { KubeObject } from '../../../lib/clients/kubernetes/index.ts';
import { messageOf } from '../../../lib/common/errors.ts';
import { isMapping, someLeaf, valueAt } from '../../../lib/common/values.ts';
import { IchorError } from '../../../lib/sdk/index.ts';
import type { Path } from './differences.ts';

const HIDDEN = '(hidden)';

const SECRET_NAME =
  /pass|pwd|secret|token|key|credential|auth|cert|salt|dsn|licen[cs]e|webhook.?url|connection.?string/i;
/** These name a secret or pick a part of one, and hold none. */
const POINTER_NAME = /(secret|issuer)(Name|Ref)$|^existing|^(topologyKey|automountServiceAccountToken)$/;
const SECRET_TEXT = /:\/\/[^/\s]*@|PRIVATE KEY|(pass(word)?|secret|token|key)["']?\s*[:=]/i;
/** A shorter secret is hidden where it stands alone, but not sought inside other text. */
const SOUGHT_LENGTH = 4;

const isSecretName = (name: unknown): boolean =>
  typeof name === 'string' && SECRET_NAME.test(name) && !POINTER_NAME.test(name);

function textsIn(value: unknown): string[] {
  const found: string[] = [];
  someLeaf(value, (leaf) => {
    if (typeof leaf === 'string' || typeof leaf === 'number') found.push(String(leaf));
    return false;
  });
  return found;
}

/** What the Secrets among some objects hold, both plain and encoded. */
export function secretsIn(objects: readonly (KubeObject | undefined)[]): string[] {
  return objects.flatMap((object) => {
    if (object?.kind !== 'Secret') return [];
    const encoded = textsIn(object.data);
    return [
      ...textsIn(object.stringData),
      ...encoded,
      ...encoded.map((text) => Buffer.from(text, 'base64').toString()),
    ];
  });
}

/** Hides what is known to be secret and what looks it, and remembers both so as to keep them out of errors too. */
export class Veil {
  readonly #secrets = new Set<string>();

  add(secrets: unknown): this {
    for (const text of textsIn(secrets)) if (text !== '') this.#secrets.add(text);
    return this;
  }

  /** A copy for showing. `alsoAt` hides further places. */
  cover(value: unknown, alsoAt: (path: Path) => boolean = () => false): unknown {
    const visit = (item: unknown, path: Path, isNamedSecret: boolean): unknown => {
      if (Array.isArray(item)) return item.map((each, index) => visit(each, [...path, index], isNamedSecret));
      if (isMapping(item)) {
        // An environment variable's name stands beside its value.
        const hides = (key: string): boolean => isNamedSecret || isSecretName(key === 'value' ? item.name : key);
        return Object.fromEntries(
          Object.entries(item).map(([key, each]) => [key, visit(each, [...path, key], hides(key))]),
        );
      }
      if (typeof item !== 'string' && typeof item !== 'number') return item;
      if (isNamedSecret || SECRET_TEXT.test(String(item))) this.add(item);
      return alsoAt(path) || this.#holdsSecret(item) ? HIDDEN : item;
    };
    return visit(value, [], false);
  }

  /** Like `cover`, for an object as the server shows it, less what changes with every write. */
  coverObject(object: KubeObject): unknown {
    const isData = (path: Path): boolean => object.kind === 'Secret' && ['data', 'stringData'].includes(`${path[0]}`);
    const { metadata, ...rest } = essence(object);
    const { labels, annotations } = metadata;
    const covered = this.cover({ ...rest, metadata: { labels, annotations } }, isData);
    return Object.assign({}, covered, { metadata: Object.assign({}, metadata, valueAt(covered, ['metadata'])) });
  }

  /** Servers and Helm quote what they refuse. */
  scrub(error: unknown, hint = error instanceof IchorError ? error.hint : undefined): unknown {
    if (!(error instanceof IchorError)) return error;
    const sought = [...this.#secrets]
      .filter((text) => text.length >= SOUGHT_LENGTH)
      .sort((a, b) => b.length - a.length);
    const message = sought.reduce((text, secret) => text.replaceAll(secret, HIDDEN), messageOf(error));
    return message === error.message && hint === error.hint ? error : new IchorError(message, { hint });
  }

  #holdsSecret(item: string | number): boolean {
    const text = String(item);
    const isIn = (secret: string): boolean => secret === text || (secret.length >= 8 && text.includes(secret));
    return [...this.#secrets].some(isIn);
  }
}

/** An object without its status, the server's bookkeeping, and kubectl's copy of it, which repeats a Secret's data. */
export function essence({ status, metadata, ...rest }: KubeObject): KubeObject {
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, annotations, ...kept } = metadata;
  const { 'kubectl.kubernetes.io/last-applied-configuration': copy, ...others } = annotations ?? {};
  return { ...rest, metadata: { ...kept, ...(Object.keys(others).length > 0 && { annotations: others }) } };
}
