import type { Value } from '../python/values.ts';

export interface Arguments {
  positional: Expression[];
  named: [string, Expression][];
  /** `*list` and `**mapping`. */
  spreadList?: Expression;
  spreadMapping?: Expression;
}

export type Arithmetic = '+' | '-' | '*' | '/' | '//' | '%' | '**';
export type Comparison = '==' | '!=' | '<' | '<=' | '>' | '>=' | 'in' | 'not in';

export interface FilterCall {
  name: string;
  args: Arguments;
  line: number;
}

export type Expression =
  | { kind: 'constant'; value: Value }
  | { kind: 'name'; name: string }
  | { kind: 'list' | 'tuple' | 'concat'; items: Expression[] }
  | { kind: 'dict'; entries: [Expression, Expression][] }
  | { kind: 'attribute'; of: Expression; name: string }
  | { kind: 'item'; of: Expression; key: Expression }
  | { kind: 'slice'; of: Expression; start?: Expression; stop?: Expression; step?: Expression }
  | { kind: 'call'; callee: Expression; args: Arguments; line: number }
  | ({ kind: 'filter' | 'test'; of: Expression } & FilterCall)
  | { kind: 'not' | 'negative' | 'positive'; of: Expression }
  | { kind: 'and' | 'or'; left: Expression; right: Expression }
  | { kind: 'arithmetic'; operator: Arithmetic; left: Expression; right: Expression }
  | { kind: 'compare'; first: Expression; rest: [Comparison, Expression][] }
  | { kind: 'choice'; condition: Expression; chosen: Expression; otherwise?: Expression };

/** A name, a namespace's attribute, or several targets to unpack into. */
export type Target = string | { namespace: string; name: string } | Target[];

export interface Macro {
  name: string;
  parameters: [string, Expression | undefined][];
  body: Statement[];
}

export interface Loop {
  target: Target;
  items: Expression;
  condition?: Expression;
  recursive: boolean;
  body: Statement[];
  otherwise: Statement[];
}

export type StatementBody =
  | { kind: 'text'; text: string }
  | { kind: 'output'; value: Expression }
  | { kind: 'if'; branches: [Expression, Statement[]][]; otherwise: Statement[] }
  | ({ kind: 'for' } & Loop)
  | { kind: 'set'; target: Target; value: Expression }
  /** `{% filter %}`, or with a target the block form of `{% set %}`. */
  | { kind: 'capture'; target?: Target; filters: FilterCall[]; body: Statement[] }
  | { kind: 'with'; bindings: [Target, Expression][]; body: Statement[] }
  | ({ kind: 'macro' } & Macro)
  | { kind: 'call-block'; call: Expression; caller: Macro }
  | { kind: 'include'; file: Expression; ignoreMissing: boolean }
  | { kind: 'import'; file: Expression; as: string | [string, string][] };

export type Statement = StatementBody & { line: number };

/** Every node in a tree, the root included. */
export function* nodesIn(tree: unknown): Generator<Expression | Statement> {
  const pending = [tree];
  while (pending.length > 0) {
    const node = pending.pop();
    if (typeof node !== 'object' || node === null) continue;
    if ('kind' in node) yield node as Expression | Statement;
    for (const child of Object.values(node).reverse()) pending.push(child);
  }
}
