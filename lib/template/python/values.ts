import type { Key } from '../../common/keys.ts';
import { UNKNOWN, type Unknown } from '../../common/values.ts';
import { OMIT } from '../types.ts';
import { fail, TemplateError, UNKNOWN_NEEDED, UnknownNeeded } from './errors.ts';

/**
 * What expressions work on. Whole numbers are ints, and bigints where a number would lose digits. Anything that looks
 * into a value must first pass it through `need`, as the helpers here do, so that UNKNOWN never yields a known answer.
 */
export type Value = Known | Undefined | Unknown;
export type Known = null | boolean | string | Numeric | Value[] | Dict | Instance | Omitted;
/** Always OMIT. TypeScript widens unique symbols in lists and callbacks, so the narrower type would only get in the way. */
type Omitted = symbol;
type Numeric = number | bigint | WholeFloat;

/** A float such as 4.0, which JavaScript would not tell from 4. */
export class WholeFloat {
  constructor(readonly value: number) {}
}

/** What a missing variable, key or item gives. It is an error only once it is used. */
export class Undefined {
  constructor(
    readonly message: string,
    readonly hint: () => string | undefined = () => undefined,
  ) {}
}

export class UndefinedError extends TemplateError {
  constructor(readonly value: Undefined) {
    super(value.message);
  }
}

interface DictSource {
  keys(): readonly Key[];
  /** Gives undefined for a missing key. */
  get(key: string): Value | undefined;
}

interface Entry {
  key: Value;
  read(): Value;
}

export function once(read: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    if (value === undefined) value = read();
    return value;
  };
}

/** An ordered mapping whose values are worked out when first read. It has no prototype chain for a key to reach. */
export class Dict {
  readonly #entries = new Map<string, Entry>();
  /** Stands in for the entries until something needs them all. */
  #source?: DictSource;

  constructor(entries: Iterable<readonly [Value, Value]> = []) {
    for (const [key, value] of entries) this.set(key, value);
  }

  static of(values: Record<string, Value>): Dict {
    return new Dict(Object.entries(values));
  }

  static lazy(source: DictSource): Dict {
    const fetched = new Map<string, Value | undefined>();
    const dict = new Dict();
    dict.#source = {
      keys: () => source.keys(),
      get(key: string): Value | undefined {
        if (!fetched.has(key)) fetched.set(key, source.get(key));
        return fetched.get(key);
      },
    };
    return dict;
  }

  get(key: Value): Value | undefined {
    return this.#source ? this.#source.get(keyText(key)) : this.#entries.get(keyText(key))?.read();
  }

  /** Like `get`, with a value for a missing key. */
  at(key: Value, missing: Value = null): Value {
    const value = this.get(key);
    return value === undefined ? missing : value;
  }

  has(key: Value): boolean {
    return this.#source ? this.#source.keys().map(String).includes(keyText(key)) : this.#entries.has(keyText(key));
  }

  keys(): Value[] {
    return this.#source ? [...this.#source.keys()] : [...this.#entries.values()].map(({ key }) => key);
  }

  entries(): [Value, Value][] {
    return this.keys().map((key) => [key, this.at(key)]);
  }

  set(key: Value, value: Value): void {
    this.#all().set(keyText(key), { key, read: () => value });
  }

  delete(key: Value): void {
    this.#all().delete(keyText(key));
  }

  /** Takes over another's entries without reading their values. */
  update(other: Dict): this {
    for (const [text, entry] of other.#all()) this.#all().set(text, entry);
    return this;
  }

  copy(): Dict {
    return new Dict().update(this);
  }

  /** A copy whose values pass through `change` when they are read. */
  mapped(change: (value: Value) => Value): Dict {
    const source = this.#source;
    if (source) {
      const get = (key: string): Value | undefined => {
        const value = source.get(key);
        return value === undefined ? undefined : change(value);
      };
      return Dict.lazy({ keys: source.keys, get });
    }
    const dict = new Dict();
    for (const [text, { key, read }] of this.#entries)
      dict.#entries.set(text, { key, read: once(() => change(read())) });
    return dict;
  }

  #all(): Map<string, Entry> {
    const source = this.#source;
    for (const key of source?.keys() ?? [])
      this.#entries.set(String(key), { key, read: () => source?.get(String(key)) ?? null });
    this.#source = undefined;
    return this.#entries;
  }
}

/** An object with attributes: a namespace, `loop`, a date, a function. */
export class Instance {
  constructor(
    readonly type: string,
    readonly attributes = new Dict(),
  ) {}

  /** What it is as plain data, if it can be. */
  text(): string | undefined {
    return undefined;
  }
}

export type Named = ReadonlyMap<string, Value>;

export class Callable extends Instance {
  constructor(
    readonly call: (positional: Value[], named: Named) => Value,
    attributes?: Dict,
  ) {
    super('function', attributes);
  }
}

export function need(value: Value): Known {
  if (value === UNKNOWN) throw UNKNOWN_NEEDED;
  if (value instanceof Undefined) throw new UndefinedError(value);
  return value;
}

export const isPending = (value: Value): value is Undefined | Unknown =>
  value === UNKNOWN || value instanceof Undefined;

export function orUnknown<T>(compute: () => T): T | Unknown {
  try {
    return compute();
  } catch (error) {
    if (error instanceof UnknownNeeded) return UNKNOWN;
    throw error;
  }
}

/** Gives back the unknown or undefined value that stopped a computation, as filters and variables do. */
export function orPending(compute: () => Value): Value {
  try {
    return orUnknown(compute);
  } catch (error) {
    if (error instanceof UndefinedError) return error.value;
    throw error;
  }
}

/** The lists that are tuples, with the names of their fields. */
const tuples = new WeakMap<Value[], readonly string[]>();

export function tuple(items: Value[], fields: readonly string[] = []): Value[] {
  tuples.set(items, fields);
  return items;
}

export const fieldOf = (items: Value[], name: string): Value | undefined =>
  items[tuples.get(items)?.indexOf(name) ?? -1];

export const isTuple = (value: Value): boolean => Array.isArray(value) && tuples.has(value);

export const float = (value: number): number | WholeFloat => (Number.isInteger(value) ? new WholeFloat(value) : value);

export function integer(value: bigint | number): number | bigint {
  if (typeof value === 'number' && !Number.isFinite(value)) fail(`${value} cannot be made a whole number`);
  // Adding zero turns -0 into 0.
  return Number.isSafeInteger(Number(value)) ? Number(value) + 0 : BigInt(value);
}

export const isInteger = (value: Value): value is number | bigint =>
  typeof value === 'bigint' || Number.isInteger(value);

export const isFloat = (value: Value): boolean => isNumeric(value) && typeof value !== 'boolean' && !isInteger(value);

/** As in Python, booleans count as numbers. */
export function isNumeric(value: Value): value is Numeric | boolean {
  return ['number', 'bigint', 'boolean'].includes(typeof value) || value instanceof WholeFloat;
}

export function typeName(value: Value): string {
  const known = need(value);
  if (known === null) return 'NoneType';
  if (known === OMIT) return 'omit';
  if (typeof known === 'boolean') return 'bool';
  if (typeof known === 'string') return 'str';
  if (Array.isArray(known)) return isTuple(known) ? 'tuple' : 'list';
  if (known instanceof Dict) return 'dict';
  if (known instanceof Instance) return known.type;
  return isInteger(known) ? 'int' : 'float';
}

/** The text by which a mapping files a key. Plain data has only text for keys, so 1 and '1' are one key. */
export function keyText(key: Value): string {
  const known = need(key);
  if (Array.isArray(known) && isTuple(known)) return `(${known.map(keyText).join(', ')})`;
  if (known instanceof WholeFloat) return String(known.value);
  if (known === null || (typeof known !== 'object' && known !== OMIT)) return String(known);
  return fail(`a ${typeName(known)} cannot be a key`);
}
