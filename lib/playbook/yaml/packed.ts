import { type Key, keysOf, withKeys } from '../../common/keys.ts';
import { isMapping, type Vars } from '../../common/values.ts';
import { positionIn, setEntry, setPosition } from '../positions.ts';

type Member = [key: Key, value: Packed, line: number, column: number];

/** Parsed YAML as JSON, with the place where each key and item was written. */
export type Packed = { scalar: unknown } | { items: Member[] } | { entries: Member[] };

export function pack(value: unknown): Packed {
  const member = (key: Key, inner: unknown): Member => {
    const { line = 1, column = 1 } = positionIn(value, String(key)) ?? {};
    return [key, pack(inner), line, column];
  };
  if (Array.isArray(value)) return { items: value.map((item, index) => member(index, item)) };
  if (isMapping(value)) return { entries: keysOf(value).map((key) => member(key, value[String(key)])) };
  return { scalar: value };
}

export function unpack(packed: Packed, file: string): unknown {
  if ('scalar' in packed) return packed.scalar;
  if ('items' in packed) {
    const list = packed.items.map(([, item]) => unpack(item, file));
    for (const [index, , line, column] of packed.items) setPosition(list, String(index), { file, line, column });
    return list;
  }
  const mapping: Vars = {};
  for (const [key, value, line, column] of packed.entries) {
    setEntry(mapping, String(key), unpack(value, file), { file, line, column });
  }
  return withKeys(
    mapping,
    packed.entries.map(([key]) => key),
  );
}
