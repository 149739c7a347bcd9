import { messageOf } from '../../common/errors.ts';
import { asArray, asInteger, asString, truthy } from '../python/coerce.ts';
import { sortedBy } from '../python/compare.ts';
import { fail } from '../python/errors.ts';
import { deeper } from '../python/limits.ts';
import { joined, repeated, str } from '../python/text.ts';
import { Dict, float, integer, isNumeric, keyText, need, type Value } from '../python/values.ts';
import { OMIT } from '../types.ts';

export function entriesOf(dict: Dict, sorted: boolean): [Value, Value][] {
  const entries = dict.entries().filter(([, item]) => item !== OMIT);
  return sorted ? sortedBy(entries, ([key]) => key) : entries;
}

const NON_FINITE = new Map(Object.entries({ nan: 'NaN', inf: 'Infinity', '-inf': '-Infinity' }));

/** Python's `json.dumps`, with its options. */
export function toJson(root: Value, options: Dict): string {
  const width = options.at('indent');
  const indent = width === null || typeof width === 'string' ? width : repeated(' ', asInteger(width));
  const [comma = ',', colon = ':'] = asArray(options.at('separators') ?? [indent === null ? ', ' : ',', ': ']).map(
    asString,
  );
  const asciiOnly = truthy(options.at('ensure_ascii', true));
  const quoted = (text: string): string =>
    asciiOnly
      ? JSON.stringify(text).replace(
          /[\x7f-\uffff]/g,
          (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
        )
      : JSON.stringify(text);

  const write = (value: Value, depth: number): string => {
    const known = need(value);
    if (known === null || typeof known === 'boolean') return String(known);
    if (isNumeric(known)) return NON_FINITE.get(str(known)) ?? str(known);
    if (!Array.isArray(known) && !(known instanceof Dict)) return quoted(str(known));
    const parts = deeper(() =>
      Array.isArray(known)
        ? known.filter((item) => item !== OMIT).map((item) => write(item, depth + 1))
        : entriesOf(known, truthy(options.at('sort_keys'))).map(
            ([key, item]) => quoted(keyText(key)) + colon + write(item, depth + 1),
          ),
    );
    const lineAt = (level: number): string =>
      indent === null || parts.length === 0 ? '' : `\n${repeated(indent, level)}`;
    const body = lineAt(depth + 1) + joined(parts, comma + lineAt(depth + 1), String) + lineAt(depth);
    return Array.isArray(known) ? `[${body}]` : `{${body}}`;
  };
  return write(root, 0);
}

/** JSON.parse checks the text, but would lose the order of numeric keys, long integers, and the point of 1.0. */
export function fromJson(text: string): Value {
  try {
    JSON.parse(text);
  } catch (error) {
    // The parser's message quotes the text, which may be secret.
    fail(`the text is not JSON${/ at position \d+/.exec(messageOf(error))?.[0] ?? ''}`);
  }
  const tokens = text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[\w.+-]+/g);
  const next = (): string => tokens.next().value?.[0] ?? '';
  const itemsUntil = <T>(closer: string, item: (token: string) => T): T[] => {
    const items: T[] = [];
    for (let token = next(); token !== closer; token = next()) items.push(item(token));
    return items;
  };
  const read = (token: string): Value => {
    if (token === '[') return deeper(() => itemsUntil(']', read));
    if (token === '{') return new Dict(deeper(() => itemsUntil('}', (key) => [read(key), read(next())] as const)));
    if (/^-?\d+$/.test(token)) return integer(BigInt(token));
    const scalar: string | number | boolean | null = JSON.parse(token);
    return typeof scalar === 'number' ? float(scalar) : scalar;
  };
  return read(next());
}
