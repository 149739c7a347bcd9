import { didYouMean } from '../common/suggest.ts';
import type { Builtin } from './python/builtin.ts';
import { Dict, Undefined, type Value } from './python/values.ts';
import type { Syntax } from './syntax/lexer.ts';
import type { LookupEnvironment } from './types.ts';

/** What a running template needs from its scope. */
export interface Runtime {
  readonly environment: LookupEnvironment;
  variable(name: string): Value | undefined;
  variableNames(): string[];
  /** Renders text that a user wrote. */
  renderString(text: string): Value;
  /** Renders a template file with further variables, which other variables see too. */
  renderFile(text: string, file: string, extra: Dict, syntax?: Syntax): Value;
  global(name: string): Value | undefined;
  filter(name: string): Builtin;
  test(name: string): Builtin;
}

interface Origin {
  file?: string;
  /** Templates inside quoted strings are rendered, as Ansible does in conditions. */
  rendersConstants?: boolean;
}

/** The names that one block of a running template sees. */
export class Frame {
  readonly locals = new Map<string, Value>();
  /** The variables read so far. Each template has its own copies, so that changing one affects no other. */
  readonly #variables: Map<string, Value>;

  constructor(
    readonly runtime: Runtime,
    readonly origin: Origin = {},
    private readonly parent?: Frame,
  ) {
    this.#variables = parent ? parent.#variables : new Map();
  }

  child(origin = this.origin): Frame {
    return new Frame(this.runtime, origin, this);
  }

  read(name: string): Value {
    const local = this.locals.get(name);
    if (local !== undefined) return local;
    if (this.parent) return this.parent.read(name);
    let value = this.#variables.get(name);
    if (value === undefined) value = this.runtime.variable(name);
    if (value === undefined) value = this.runtime.global(name);
    if (value === undefined) return undefinedVariable(name, this.runtime);
    this.#variables.set(name, value);
    return value;
  }

  exports(): Dict {
    return new Dict(this.locals);
  }
}

export function undefinedVariable(name: string, runtime: Runtime): Undefined {
  return new Undefined(`'${name}' is undefined`, () => {
    if (/^ansible_(facts|distribution|os_family|hostname|default_ipv4|architecture|date_time|env)/.test(name)) {
      return 'Facts are never gathered. Set the variable, or register a command that reads it.';
    }
    return didYouMean(name, runtime.variableNames()) ?? 'Set it, or give it a fallback with | default(...).';
  });
}
