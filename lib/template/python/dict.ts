import type { Key } from '../../common/keys.ts';
import { keyText, type Value } from './values.ts';

export interface DictSource {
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
