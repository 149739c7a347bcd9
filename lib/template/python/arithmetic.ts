import type { Arithmetic } from '../syntax/ast.ts';
import { asNumber } from './coerce.ts';
import { conversionHint, Timed } from './compare.ts';
import { fail } from './errors.ts';
import { percentFormat } from './format.ts';
import { checkCharacters, checkItems } from './limits.ts';
import { repeated } from './text.ts';
import { timeArithmetic } from './time.ts';
import { float, integer, isFloat, isNumeric, isTuple, tuple, typeName, type Value } from './values.ts';

const MAX_BITS = 16_384;

export const asBigInt = (value: Value): bigint => (typeof value === 'bigint' ? value : BigInt(asNumber(value)));

const bitsIn = (value: bigint): number => (value < 0n ? -value : value).toString(2).length;

function wholeArithmetic(operator: Exclude<Arithmetic, '/'>, a: bigint, b: bigint): bigint {
  if (operator === '+') return a + b;
  if (operator === '-') return a - b;
  if (operator === '%') return ((a % b) + b) % b;
  if (operator === '//') return (a - wholeArithmetic('%', a, b)) / b;
  const bits = operator === '*' ? bitsIn(a) + bitsIn(b) : (bitsIn(a) - 1) * Number(b);
  if (bits > MAX_BITS) fail(`the result of ${operator} is too large`);
  return operator === '*' ? a * b : a ** b;
}

function floatArithmetic(operator: Arithmetic, a: number, b: number): number {
  if (operator === '+') return a + b;
  if (operator === '-') return a - b;
  if (operator === '*') return a * b;
  if (operator === '/') return a / b;
  if (operator === '**') return Number.isFinite(a ** b) ? a ** b : fail('the result of ** is not a finite real number');
  const rest = a % b;
  const remainder = rest === 0 ? Math.sign(b) * 0 : rest < 0 === b < 0 ? rest : rest + b;
  if (operator === '%') return remainder;
  return Math.round((a - remainder) / b) || Math.sign(a / b) * 0;
}

function repeat(sequence: Value, count: Value): Value | undefined {
  if (!isNumeric(count) || isFloat(count)) return undefined;
  const times = Math.max(0, asNumber(count));
  if (typeof sequence === 'string') return repeated(sequence, times);
  if (!Array.isArray(sequence)) return undefined;
  const length = sequence.length * times;
  checkItems(length);
  return like(
    sequence,
    Array.from({ length }, (_, index) => sequence[index % sequence.length] ?? null),
  );
}

/** Makes the items a tuple if the model is one. */
export const like = (model: Value, items: Value[]): Value[] => (isTuple(model) ? tuple(items) : items);

function otherArithmetic(operator: Arithmetic, a: Value, b: Value): Value | undefined {
  if (operator === '*') return repeat(a, b) ?? repeat(b, a);
  if (operator === '%' && typeof a === 'string') return percentFormat(a, b);
  if (a instanceof Timed && b instanceof Timed) return timeArithmetic(operator, a, b);
  if (operator !== '+') return undefined;
  if (typeof a === 'string' && typeof b === 'string') {
    checkCharacters(a.length + b.length);
    return a + b;
  }
  if (!Array.isArray(a) || !Array.isArray(b) || isTuple(a) !== isTuple(b)) return undefined;
  checkItems(a.length + b.length);
  return like(a, [...a, ...b]);
}

export function calculate(operator: Arithmetic, a: Value, b: Value): Value {
  if (!isNumeric(a) || !isNumeric(b)) {
    return (
      otherArithmetic(operator, a, b) ??
      fail(`${operator} cannot be used between ${typeName(a)} and ${typeName(b)}`, conversionHint(a, b))
    );
  }
  if (['/', '//', '%'].includes(operator) && asNumber(b) === 0) fail('division by zero');
  if (operator === '/' || isFloat(a) || isFloat(b) || (operator === '**' && asNumber(b) < 0)) {
    return float(floatArithmetic(operator, asNumber(a), asNumber(b)));
  }
  return integer(wholeArithmetic(operator, asBigInt(a), asBigInt(b)));
}

export function negate(value: Value): Value {
  return isFloat(value) ? float(-asNumber(value)) : integer(-asBigInt(value));
}
