import { asString, truthy } from '../python/coerce.ts';
import { COMPARISONS, order } from '../python/compare.ts';
import { fail } from '../python/errors.ts';
import { repr, str } from '../python/text.ts';
import type { Value } from '../python/values.ts';

const OPERATORS = new Map<string, keyof typeof COMPARISONS>(
  Object.entries({
    '==': '==',
    '=': '==',
    eq: '==',
    '!=': '!=',
    '<>': '!=',
    ne: '!=',
    '<': '<',
    lt: '<',
    '<=': '<=',
    le: '<=',
    '>': '>',
    gt: '>',
    '>=': '>=',
    ge: '>=',
  } as const),
);

const notVersion = (text: string, kind: string): never => fail(`${repr(text)} is not a ${kind} version`);
const isDigits = (part: string): boolean => /^\d+$/.test(part);

/** Each gives a list that sorts as its kind of version does. */
const SORT_KEYS = new Map<string, (text: string) => Value[]>(
  Object.entries({
    loose: (text: string) =>
      text
        .split(/(\d+|[a-z]+|\.)/)
        .filter((part) => part !== '' && part !== '.')
        .map((part) => (isDigits(part) ? Number(part) : part)),
    strict(text: string) {
      const [, major, minor, patch = 0, stage = 'z', number = 0] =
        /^(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?$/.exec(text) ?? notVersion(text, 'strict');
      return [Number(major), Number(minor), Number(patch), stage, Number(number)];
    },
    semver(text: string) {
      const pattern = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([\da-z.-]+))?(?:\+[\da-z.-]+)?$/i;
      const [, major, minor, patch, early] = pattern.exec(text) ?? notVersion(text, 'semantic');
      const stage = early?.split('.').map((part) => (isDigits(part) ? [0, Number(part)] : [1, part]));
      return [Number(major), Number(minor), Number(patch), stage ?? [[2]]];
    },
    pep440(text: string) {
      const pattern =
        /^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(a|b|c|rc|alpha|beta)[-_.]?(\d*))?(?:[-_.]?post[-_.]?(\d*))?(?:[-_.]?dev[-_.]?(\d*))?(?:\+([a-z\d._-]+))?$/;
      const [, epoch = 0, release = '', stage, number = 0, post, dev, local = ''] =
        pattern.exec(text.toLowerCase()) ?? notVersion(text, 'PEP 440');
      const rank = stage?.charAt(0).replace('r', 'c') ?? (post === undefined && dev !== undefined ? '' : 'z');
      const parts = release
        .replace(/(\.0+)+$/, '')
        .split('.')
        .map(Number);
      return [
        Number(epoch),
        parts,
        rank,
        Number(number),
        Number(post ?? -1),
        Number(dev ?? Number.MAX_SAFE_INTEGER),
        local,
      ];
    },
  }),
);

export function compareVersions(
  value: Value,
  other: Value,
  operator: Value = 'eq',
  strict: Value = null,
  type: Value = null,
): boolean {
  if (strict !== null && type !== null) fail('give strict or version_type, not both');
  if (!truthy(value) || !truthy(other)) fail('a version is empty');
  const kind = asString(type ?? (truthy(strict) ? 'strict' : 'loose')).replace('semantic', 'semver');
  const keyOf = SORT_KEYS.get(kind) ?? fail(`version_type must be one of ${[...SORT_KEYS.keys()].join(', ')}`);
  const comparison =
    OPERATORS.get(asString(operator)) ?? fail(`the operator must be one of ${[...OPERATORS.keys()].join(' ')}`);
  const [a, b] = [keyOf(str(value)), keyOf(str(other))];
  if (typeof a[0] !== typeof b[0]) {
    fail(`cannot compare ${repr(value)} with ${repr(other)}`, 'Write both with a leading v, or both without.');
  }
  return COMPARISONS[comparison](order(a, b), 0);
}
