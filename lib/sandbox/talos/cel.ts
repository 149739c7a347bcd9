// The part of the Common Expression Language that disk and link selectors are written in.
import type { Vars } from '../../common/values.ts';

const TOKEN = /"[^"]*"|'[^']*'|\w+|[=!<>]=|&&|\|\||\S/g;

export const UNITS: Record<string, number> = Object.fromEntries(
  ['K', 'M', 'G', 'T'].flatMap((prefix, index) => [
    [`${prefix}iB`, 1024 ** (index + 1)],
    [`${prefix}B`, 1000 ** (index + 1)],
  ]),
);

export function glob(pattern: string, value: string): boolean {
  const parts = pattern.split('*').map((part) => part.replace(/[^\w]/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`).test(value);
}

const FUNCTIONS: Record<string, (first: string, second: string) => unknown> = {
  mac: (address) => address,
  glob,
  startsWith: (value, part) => value.startsWith(part),
  endsWith: (value, part) => value.endsWith(part),
  contains: (value, part) => value.includes(part),
  matches: (value, pattern) => new RegExp(pattern).test(value),
};

type Operator = (left: unknown, right: unknown) => unknown;

export const COMPARISONS: Record<string, Operator> = {
  '==': (a, b) => a === b,
  '!=': (a, b) => a !== b,
  '<': (a, b) => Number(a) < Number(b),
  '<=': (a, b) => Number(a) <= Number(b),
  '>': (a, b) => Number(a) > Number(b),
  '>=': (a, b) => Number(a) >= Number(b),
};

/** From the loosest to the tightest. */
const LEVELS: Record<string, Operator>[] = [
  { '||': (a, b) => a || b },
  { '&&': (a, b) => a && b },
  { ...COMPARISONS, in: (a, b) => Array.isArray(b) && b.includes(a) },
  { '+': (a, b) => Number(a) + Number(b), '-': (a, b) => Number(a) - Number(b) },
  { '*': (a, b) => Number(a) * Number(b) },
];

/** Throws on what it does not understand, so that a selector is never taken to match by accident. */
export function selects(expression: string, variables: Vars): boolean {
  const tokens: string[] = expression.match(TOKEN) ?? [];
  const take = (token: string): boolean => tokens[0] === token && tokens.shift() !== undefined;
  const fail = (what: string | undefined): never => {
    throw new Error(`the sandbox cannot evaluate "${what ?? 'the end'}" in the selector ${expression}`);
  };
  const field = <Value>(holder: Record<string, Value>, name: string): Value =>
    Object.hasOwn(holder, name) ? (holder[name] as Value) : fail(name);

  function until(closer: string): unknown[] {
    const values: unknown[] = [];
    do values.push(binary(0));
    while (take(','));
    return take(closer) ? values : fail(tokens[0]);
  }
  function call(name: string, ...receiver: unknown[]): unknown {
    const [first, second] = [...receiver, ...until(')')];
    return field(FUNCTIONS, name)(String(first), String(second));
  }
  function primary(): unknown {
    const token = tokens.shift() ?? fail(undefined);
    if (token === '!') return !member();
    if (token === '(') return until(')')[0];
    if (token === '[') return until(']');
    if (/^["']/.test(token)) return token.slice(1, -1);
    if (/^\d+u?$/.test(token)) return Number.parseInt(token, 10);
    return take('(') ? call(token) : field<unknown>({ true: true, false: false, ...UNITS, ...variables }, token);
  }
  function member(): unknown {
    let value = primary();
    while (take('.')) {
      const name = tokens.shift() ?? fail(undefined);
      value = take('(') ? call(name, value) : field(Object(value), name);
    }
    return value;
  }
  function binary(level: number): unknown {
    const operators = LEVELS[level];
    if (!operators) return member();
    let value = binary(level + 1);
    while (Object.hasOwn(operators, tokens[0] ?? ''))
      value = field(operators, tokens.shift() ?? '')(value, binary(level + 1));
    return value;
  }

  const result = binary(0);
  return tokens.length > 0 ? fail(tokens[0]) : result === true;
}
