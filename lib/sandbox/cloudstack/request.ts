/** A refusal. Its code is also the HTTP status, unless it ends a job. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    text: string,
  ) {
    super(text);
  }

  get reply(): object {
    return {
      uuidList: [],
      errorcode: this.code,
      cserrorcode: this.code === 431 ? 4350 : 9999,
      errortext: this.message,
    };
  }
}

export const badParameter = (text: string): ApiError => new ApiError(431, text);

/** A command's parameters, whose names have no case. */
export class Request {
  readonly #values: Map<string, string>;

  constructor(
    pairs: Iterable<[string, string]>,
    readonly method: string,
  ) {
    this.#values = new Map([...pairs].map(([name, value]) => [name.toLowerCase(), value]));
  }

  get command(): string {
    return this.text('command') ?? '';
  }

  text(name: string): string | undefined {
    const value = this.#values.get(name);
    const longest = { userdata: 1_048_576, publickey: 5120 }[name] ?? 255;
    if (value !== undefined && value.length > longest) {
      throw badParameter(`Value greater than max allowed length ${longest} for param: ${name}`);
    }
    return value;
  }

  required(name: string): string {
    const value = this.text(name);
    if (value) return value;
    throw badParameter(`Unable to execute API command ${this.command.toLowerCase()} due to missing parameter ${name}`);
  }

  integer(name: string): number | undefined {
    const value = this.text(name);
    if (value !== undefined && !/^-?\d+$/.test(value)) throw this.invalid(name);
    return value === undefined ? undefined : Number(value);
  }

  flag(name: string, fallback = false): boolean {
    return (this.text(name)?.toLowerCase() ?? String(fallback)) === 'true';
  }

  list(name: string): string[] | undefined {
    return this.#values.get(name)?.split(',').filter(Boolean);
  }

  /** The entries that were sent as `name[0].key`. */
  maps(name: string): Record<string, string | undefined>[] {
    const entries: Record<string, string>[] = [];
    for (const [key, value] of this.#values) {
      const [, list, index, field = ''] = /^(\w+)\[(\d{1,3})\]\.(.+)$/.exec(key) ?? [];
      if (list === name) entries[Number(index)] = { ...entries[Number(index)], [field]: value };
    }
    return entries.filter(Boolean);
  }

  /** The item whose id the parameter gives. */
  entity<Item extends { id: string }>(name: string, items: readonly Item[], id = this.required(name)): Item {
    const found = items.find((item) => item.id === id);
    if (found) return found;
    throw this.invalid(name, ': the entity does not exist, or the value has an incorrect format');
  }

  private invalid(name: string, reason = ''): ApiError {
    const value = this.#values.get(name);
    return badParameter(
      `Unable to execute API command ${this.command.toLowerCase()} due to invalid value ${value} for parameter ${name}${reason}`,
    );
  }
}
