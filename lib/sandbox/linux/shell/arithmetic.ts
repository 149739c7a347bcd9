import { Failure } from './syntax.ts';

/** From the loosest to the tightest. */
const OPERATORS: Record<string, (left: number, right: number) => number>[] = [
  { '|': (a, b) => a | b },
  { '&': (a, b) => a & b },
  { '+': (a, b) => a + b, '-': (a, b) => a - b },
  { '*': (a, b) => a * b, '/': (a, b) => Math.trunc(a / b), '%': (a, b) => a % b },
];

export const integerOf = (text: string): number => (/^0[0-7]+$/.test(text) ? Number.parseInt(text, 8) : Number(text));

/** What stands inside `$(( ))`. */
export function calculate(expression: string, variable: (name: string) => string | undefined): number {
  const tokens = expression.match(/\w+|\S/g) ?? [];
  const operand = (): number => {
    const token = tokens.shift() ?? '?';
    if (token === '~') return ~operand();
    if (token === '-') return -operand();
    if (token !== '(') return integerOf(/^[A-Za-z_]/.test(token) ? (variable(token) ?? '0') : token);
    const inner = level(0);
    return tokens.shift() === ')' ? inner : Number.NaN;
  };
  const level = (depth: number): number => {
    const operators = OPERATORS[depth];
    if (!operators) return operand();
    let value = level(depth + 1);
    for (let apply = operators[tokens[0] ?? '']; apply; apply = operators[tokens[0] ?? '']) {
      tokens.shift();
      value = apply(value, level(depth + 1));
    }
    return value;
  };
  const value = level(0);
  if (tokens.length > 0 || !Number.isFinite(value)) throw new Failure(`cannot calculate "${expression}"`, 2);
  return value;
}
