// The sections of Proxmox's configuration files, which are kept as text and edited key by key.
import { ApiError, fail } from './errors.ts';
import type { Fields, Properties } from './fields.ts';
import { splitList } from './fields.ts';

type Given = Record<string, string | undefined>;

/** The section with the given values of these fields, and without those that `delete` names. */
export function edited(section: Properties, fields: Fields, given: Given): Properties {
  const values = Object.entries(given).filter((entry): entry is [string, string] => entry[0] in fields);
  const gone = splitList(given.delete);
  return Object.fromEntries(
    Object.entries({ ...section, ...Object.fromEntries(values) }).filter(([key]) => !gone.includes(key)),
  );
}

/** Integers and booleans read back as numbers. */
export function typed(section: Properties, fields: Fields): Record<string, string | number> {
  const isNumber = (key: string): boolean => (fields[key]?.type ?? 'string') !== 'string';
  return Object.fromEntries(
    Object.entries(section).map(([key, value]) => [key, isNumber(key) ? Number(value) : value]),
  );
}

/** Work under a file's lock fails with a prefix, and a 400 from inside it becomes a 500. */
export function underLock<Value>(prefix: string, work: () => Value): Value {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const details = Object.entries(error.errors ?? {}).map(([key, why]) => `\n${key}: ${why}`);
    return fail(`${prefix}${error.status === 400 ? '400 ' : ''}${error.message}${details.join('')}`);
  }
}
