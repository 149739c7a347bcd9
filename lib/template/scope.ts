import { IchorError } from '../common/errors.ts';
import { isUnknown, type Unknown } from '../common/values.ts';
import { Carried, fromData, toData } from './data.ts';
import { evaluate, orBlank } from './evaluate.ts';
import { outputText, parsedAt, run } from './execute.ts';
import { Frame, type Runtime } from './frame.ts';
import { globalValue } from './globals.ts';
import type { Builtin } from './python/builtin.ts';
import { abbreviate, fail } from './python/errors.ts';
import { deeper } from './python/limits.ts';
import { Dict, keyText, need, orPending, orUnknown, typeName, Undefined, type Value } from './python/values.ts';
import { filterNamed, looksAtFiles, testNamed } from './registry.ts';
import type { Syntax } from './syntax/lexer.ts';
import {
  isTemplate,
  isWhollyTemplate,
  parseCondition,
  parseExpression,
  parseFile,
  parseInline,
  parseTemplate,
} from './syntax/parse.ts';
import { type Layer, LazyMapping, type LookupEnvironment, type Scope } from './types.ts';
import { discreetError, discreetUndefined, explained, notePlace } from './whereabouts.ts';

/** The layers, as running templates see them. */
class Variables implements Runtime {
  /** The templates being rendered, to catch one that needs itself. */
  readonly #rendering = new Set<string>();
  /** While it is set, gathers the plain strings read from what users wrote. */
  written?: Set<string>;

  constructor(
    private readonly layers: readonly Layer[],
    readonly environment: LookupEnvironment,
  ) {}

  variable(name: string): Value | undefined {
    const layer = this.layers.findLast(({ values }) => Object.hasOwn(values, name) && values[name] !== undefined);
    if (!layer) return undefined;
    // Each text is reported as it is reached, since reporting the whole value would render parts that nobody reads.
    const listener = this.environment.listenerFor?.(name);
    const heard = (value: Value): void => {
      if (typeof value === 'string' || typeof value === 'number') listener?.(value);
    };
    return fromData(layer.values[name], layer.templated ? this.renderString : undefined, listener && heard);
  }

  variableNames(): string[] {
    return [
      ...new Set(this.layers.flatMap(({ values }) => Object.keys(values).filter((name) => values[name] !== undefined))),
    ];
  }

  readonly renderString = (text: string): Value => {
    if (!isTemplate(text)) {
      this.written?.add(text);
      return text;
    }
    if (this.#rendering.has(text)) {
      fail('a variable is defined in terms of itself', 'Give the new value another name.');
    }
    this.#rendering.add(text);
    try {
      const rendered = orPending(() => withFinalNewlines(text, run(parseInline(text), new Frame(this))));
      const value = rendered instanceof Undefined ? discreetUndefined(rendered, text) : rendered;
      notePlace(value, text);
      return value;
    } catch (error) {
      throw notePlace(discreetError(error, text), text);
    } finally {
      this.#rendering.delete(text);
    }
  };

  renderFile(text: string, file: string, extra: Dict, syntax?: Syntax): Value {
    const values = Object.fromEntries(extra.entries().map(([key, value]) => [keyText(key), new Carried(value)]));
    const variables = new Variables([...this.layers, { values, templated: false }], this.environment);
    const statements = parsedAt(file, () => (syntax ? parseTemplate(text, syntax, false) : parseFile(text)));
    return withFinalNewlines(text, run(statements, new Frame(variables, { file })));
  }

  global(name: string): Value | undefined {
    return globalValue(name, this);
  }

  filter(name: string): Builtin {
    return filterNamed(name, this.environment.env);
  }

  test(name: string): Builtin {
    if (looksAtFiles(name)) this.environment.onLook?.();
    return testNamed(name);
  }
}

function finalNewlines(text: string): number {
  let count = 0;
  while (text[text.length - 1 - count] === '\n') count++;
  return count;
}

/** Jinja drops a final newline, and Ansible puts it back. */
function withFinalNewlines(source: string, result: Value): Value {
  if (typeof result !== 'string') return result;
  return result + '\n'.repeat(Math.max(0, finalNewlines(source) - finalNewlines(result)));
}

/** The edge of the language: one allowance of work, and errors as users should read them. */
function entering<T>(compute: () => T, source?: string): T | Unknown {
  try {
    return deeper(() => orUnknown(compute));
  } catch (error) {
    throw explained(source === undefined ? error : notePlace(error, source));
  }
}

function conditionValue(condition: string, variables: Variables): Value {
  let expression = condition.trim();
  if (isWhollyTemplate(expression)) {
    const written = new Set<string>();
    variables.written = written;
    try {
      const value = variables.renderString(expression);
      // Only what a user wrote may be read as an expression, never the output of a command.
      if (typeof value !== 'string' || !written.has(value)) return value;
      expression = value;
    } finally {
      variables.written = undefined;
    }
  }
  if (expression.trim() === '') fail('the condition is empty');
  return evaluate(parseCondition(expression), new Frame(variables, { rendersConstants: true }));
}

function notBoolean(condition: string, value: Value): IchorError {
  const hint =
    typeof value === 'string'
      ? 'Use | bool for yes or no, or compare it.'
      : 'Compare it, or use "is truthy" or "| length > 0".';
  return new IchorError(`a condition must give true or false, but "${abbreviate(condition)}" gave ${typeName(value)}`, {
    hint,
  });
}

/** Layers come lowest first. Nothing is read until it is used, so a scope costs almost nothing to make. */
export function createScope(layers: readonly Layer[], environment: LookupEnvironment): Scope {
  const variables = new Variables(layers, environment);
  return {
    get: (name) =>
      entering(() => {
        const value = variables.variable(name);
        return value === undefined ? undefined : toData(value);
      }),
    render(value: unknown, exact?: boolean): unknown {
      if (value === undefined || (typeof value === 'string' && !isTemplate(value))) return value;
      return entering(() => toData(fromData(value, variables.renderString), exact));
    },
    renderText: (text, file) =>
      entering(() => outputText(variables.renderFile(text, file, Dict.of({ template_path: file })))),
    evaluate: (expression, exact) =>
      entering(() => toData(orBlank(evaluate(parseExpression(expression), new Frame(variables))), exact), expression),
    test(condition: string | boolean): boolean | Unknown {
      if (typeof condition === 'boolean') return condition;
      const value = entering(() => need(conditionValue(String(condition), variables)), String(condition));
      if (typeof value === 'boolean' || isUnknown(value)) return value;
      throw notBoolean(String(condition), value);
    },
    asMapping: () =>
      new LazyMapping(
        () => variables.variableNames(),
        (name) => {
          const value = variables.variable(name);
          return typeof value === 'object' && value !== null ? new Carried(value) : value;
        },
      ),
  };
}
