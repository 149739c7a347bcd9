import { UNKNOWN } from '../common/values.ts';
import type { Frame } from './frame.ts';
import { changesInPlace, itemOf, methodOf, sliceOf } from './python/access.ts';
import { calculate, negate } from './python/arithmetic.ts';
import { namedOf } from './python/builtin.ts';
import { asDict, itemsOf, truthy } from './python/coerce.ts';
import { COMPARISONS } from './python/compare.ts';
import { fail, UNKNOWN_NEEDED } from './python/errors.ts';
import { spend } from './python/limits.ts';
import { joined, repr, str } from './python/text.ts';
import {
  Callable,
  Dict,
  isPending,
  type Named,
  need,
  orUnknown,
  tuple,
  typeName,
  Undefined,
  type Value,
} from './python/values.ts';
import { type Arguments, type Expression, type FilterCall, nodesIn } from './syntax/ast.ts';

type Node<Kind> = Extract<Expression, { kind: Kind }>;

export const LOOKUP_FUNCTIONS = ['lookup', 'query', 'q'];
const PURE_FUNCTIONS = [...LOOKUP_FUNCTIONS, 'range', 'dict', 'now', 'undef'];

export function evaluate(node: Expression, frame: Frame): Value {
  spend();
  const value = (inner: Expression | undefined): Value => (inner ? evaluate(inner, frame) : null);
  switch (node.kind) {
    case 'constant':
      return frame.origin.rendersConstants && typeof node.value === 'string'
        ? frame.runtime.renderString(node.value)
        : node.value;
    case 'name':
      return frame.read(node.name);
    case 'list':
      return node.items.map(value);
    case 'tuple':
      return tuple(node.items.map(value));
    case 'dict': {
      const entries = node.entries.map(([key, item]) => [value(key), value(item)] as const);
      return orUnknown(() => new Dict(entries));
    }
    case 'attribute':
      return itemOf(value(node.of), node.name, () => labelOf(node.of));
    case 'item': {
      const [of, key] = [value(node.of), value(node.key)];
      return orUnknown(() => itemOf(of, key, () => labelOf(node.of)));
    }
    case 'slice': {
      const [of, start, stop, step] = [value(node.of), value(node.start), value(node.stop), value(node.step)];
      return orUnknown(() => sliceOf(of, start, stop, step));
    }
    case 'call':
      return call(node, frame);
    case 'filter':
    case 'test':
      return apply(node.kind, node, value(node.of), frame);
    case 'not':
      return operate([value(node.of)], (of) => !truthy(of));
    case 'negative':
      return operate([value(node.of)], negate);
    case 'positive':
      return operate([value(node.of)], (of) => negate(negate(of)));
    case 'arithmetic':
      return operate([value(node.left), value(node.right)], (a, b) => calculate(node.operator, a, b));
    case 'concat':
      return operate(node.items.map(value).map(orBlank), (...items) => joined(items, '', str));
    case 'compare':
      return compare(node, frame);
    case 'and':
    case 'or': {
      const left = value(node.left);
      if (left === UNKNOWN) return skipping(node.right);
      return truthy(left) === (node.kind === 'and') ? value(node.right) : left;
    }
    case 'choice': {
      const condition = value(node.condition);
      if (condition === UNKNOWN) return skipping(node.chosen, node.otherwise);
      if (truthy(condition)) return value(node.chosen);
      return node.otherwise ? value(node.otherwise) : new NoElse();
    }
  }
}

/** What `a if false` gives: undefined to `default`, and nothing when written out. */
class NoElse extends Undefined {
  constructor() {
    super('an inline if has no else, and its condition is false');
  }
}

export const orBlank = (value: Value): Value => (value instanceof NoElse ? '' : value);

function operate(operands: Value[], operation: (...operands: Value[]) => Value): Value {
  const known = operands.map((operand) => (operand === UNKNOWN ? operand : need(operand)));
  return known.includes(UNKNOWN) ? UNKNOWN : orUnknown(() => operation(...known));
}

function compare({ first, rest }: Node<'compare'>, frame: Frame): Value {
  let left = evaluate(first, frame);
  for (const [index, [operator, operand]] of rest.entries()) {
    const right = evaluate(operand, frame);
    const holds = operate([left, right], COMPARISONS[operator]);
    if (holds === UNKNOWN) return skipping(...rest.slice(index + 1).map(([, later]) => later));
    if (!holds) return false;
    left = right;
  }
  return true;
}

/** The value of a branch that may or may not be taken. If it could change anything, the whole template is unknown. */
function skipping(...branches: (Expression | undefined)[]): Value {
  for (const node of nodesIn(branches)) {
    if (node.kind !== 'call') continue;
    const { callee } = node;
    const isPure =
      callee.kind === 'name'
        ? PURE_FUNCTIONS.includes(callee.name)
        : callee.kind === 'attribute' && !changesInPlace(callee.name);
    if (!isPure) throw UNKNOWN_NEEDED;
  }
  return UNKNOWN;
}

function labelOf(node: Expression): string | undefined {
  if (node.kind === 'name') return node.name;
  if (node.kind === 'constant') return repr(node.value);
  if (node.kind !== 'attribute' && node.kind !== 'item') return undefined;
  const owner = labelOf(node.of);
  return owner && (node.kind === 'item' ? `${owner}[${labelOf(node.key) ?? '...'}]` : `${owner}.${node.name}`);
}

function argumentsOf(args: Arguments, frame: Frame): [Value[], Map<string, Value>] {
  const positional = args.positional.map((item) => evaluate(item, frame));
  const named = args.named.map(([name, item]) => [name, evaluate(item, frame)] as const);
  const morePositional = args.spreadList ? itemsOf(evaluate(args.spreadList, frame)) : [];
  const moreNamed = args.spreadMapping ? namedOf(asDict(evaluate(args.spreadMapping, frame))) : [];
  return [[...positional, ...morePositional], new Map([...named, ...moreNamed])];
}

export function apply(kind: 'filter' | 'test', { name, args }: FilterCall, subject: Value, frame: Frame): Value {
  const [positional, named] = argumentsOf(args, frame);
  return frame.runtime[kind](name)([subject, ...positional], named);
}

function calleeOf(callee: Expression, frame: Frame): Value {
  if (callee.kind !== 'attribute') return evaluate(callee, frame);
  const of = evaluate(callee.of, frame);
  if (of === UNKNOWN && changesInPlace(callee.name)) throw UNKNOWN_NEEDED;
  // In a call the method wins over a key of the same name, such as `items`.
  return methodOf(of, callee.name) ?? itemOf(of, callee.name, () => labelOf(callee.of));
}

export function call({ callee, args }: Node<'call'>, frame: Frame, extra: Named = new Map()): Value {
  const target = calleeOf(callee, frame);
  const isLookup = callee.kind === 'name' && LOOKUP_FUNCTIONS.includes(callee.name);
  const [positional, named] = argumentsOf(
    args,
    isLookup ? frame.child({ ...frame.origin, rendersConstants: true }) : frame,
  );
  if (isPending(target)) return target;
  if (!(target instanceof Callable))
    return fail(`${labelOf(callee) ?? 'the value'} is a ${typeName(target)}, and cannot be called`);
  return target.call(positional, new Map([...named, ...extra]));
}
