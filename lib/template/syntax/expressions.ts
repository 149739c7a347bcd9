import { float, integer, type Value } from '../python/values.ts';
import type { Arguments, Arithmetic, Comparison, Expression, FilterCall } from './ast.ts';
import type { Tokens } from './tokens.ts';

const CONSTANTS = new Map<string, Value>(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);

const constant = (value: Value): Expression => ({ kind: 'constant', value });

/** Jinja's grammar of expressions, from the loosest binding to the tightest. */
export class ExpressionParser {
  constructor(protected readonly tokens: Tokens) {}

  /** One expression, or several with commas between them. */
  tuple(read = (): Expression => this.expression()): Expression {
    const first = read();
    if (!this.tokens.sees(',')) return first;
    const items = [first];
    while (this.tokens.accept(',') && !this.tokens.sees(')') && this.tokens.peek().type !== 'close') items.push(read());
    return { kind: 'tuple', items };
  }

  expression(): Expression {
    return this.tokens.nested(() => {
      let chosen = this.or();
      while (this.tokens.accept('if')) {
        const condition = this.or();
        chosen = { kind: 'choice', condition, chosen, otherwise: this.tokens.accept('else') && this.expression() };
      }
      return chosen;
    });
  }

  protected or(): Expression {
    let left = this.#and();
    while (this.tokens.accept('or')) left = { kind: 'or', left, right: this.#and() };
    return left;
  }

  #and(): Expression {
    let left = this.#not();
    while (this.tokens.accept('and')) left = { kind: 'and', left, right: this.#not() };
    return left;
  }

  #not(): Expression {
    return this.tokens.accept('not') ? { kind: 'not', of: this.tokens.nested(() => this.#not()) } : this.#compare();
  }

  #compare(): Expression {
    const first = this.#sum();
    const rest: [Comparison, Expression][] = [];
    for (let operator = this.#comparison(); operator; operator = this.#comparison()) rest.push([operator, this.#sum()]);
    return rest.length > 0 ? { kind: 'compare', first, rest } : first;
  }

  #comparison(): Comparison | undefined {
    const { tokens } = this;
    if (tokens.sees('in', 1) && tokens.accept('not') && tokens.accept('in')) return 'not in';
    return tokens.accept('==', '!=', '<', '<=', '>', '>=', 'in');
  }

  #sum(): Expression {
    return this.#arithmetic(['+', '-'], () => this.#concat());
  }

  #concat(): Expression {
    const product = (): Expression => this.#arithmetic(['*', '/', '//', '%'], () => this.#power());
    const first = product();
    const items = [first];
    while (this.tokens.accept('~')) items.push(product());
    return items.length > 1 ? { kind: 'concat', items } : first;
  }

  #power(): Expression {
    return this.#arithmetic(['**'], () => this.#filtered(this.#signed()));
  }

  #arithmetic(operators: Arithmetic[], operand: () => Expression): Expression {
    let left = operand();
    for (let operator = this.tokens.accept(...operators); operator; operator = this.tokens.accept(...operators)) {
      left = { kind: 'arithmetic', operator, left, right: operand() };
    }
    return left;
  }

  #signed(): Expression {
    const sign = this.tokens.accept('-', '+');
    if (!sign) return this.#postfix(this.#primary());
    return { kind: sign === '-' ? 'negative' : 'positive', of: this.tokens.nested(() => this.#signed()) };
  }

  #primary(): Expression {
    const { tokens } = this;
    if (tokens.accept('(')) {
      const inner: Expression = tokens.sees(')') ? { kind: 'tuple', items: [] } : this.tuple();
      tokens.expect(')');
      return inner;
    }
    if (tokens.accept('[')) return { kind: 'list', items: tokens.separated(']', () => this.expression()) };
    if (tokens.accept('{')) return { kind: 'dict', entries: tokens.separated('}', () => this.#entry()) };
    switch (tokens.peek().type) {
      case 'name': {
        const name = tokens.name();
        const value = CONSTANTS.get(name);
        return value === undefined ? { kind: 'name', name } : constant(value);
      }
      case 'string': {
        let text = '';
        while (tokens.peek().type === 'string') text += tokens.next().text;
        return constant(text);
      }
      case 'integer':
        return constant(integer(BigInt(tokens.next().text.replaceAll('_', ''))));
      case 'float':
        return constant(float(Number(tokens.next().text.replaceAll('_', ''))));
      default:
        throw tokens.unexpected('an expression');
    }
  }

  #entry(): [Expression, Expression] {
    const key = this.expression();
    this.tokens.expect(':');
    return [key, this.expression()];
  }

  #postfix(start: Expression): Expression {
    const { tokens } = this;
    for (let of = start; ; ) {
      if (tokens.accept('.')) {
        const numbered = tokens.peek().type === 'integer';
        of = numbered ? { kind: 'item', of, key: this.#primary() } : { kind: 'attribute', of, name: tokens.name() };
      } else if (tokens.accept('[')) {
        of = this.#subscript(of);
        tokens.expect(']');
      } else if (tokens.sees('(')) of = this.#call(of);
      else return of;
    }
  }

  #subscript(of: Expression): Expression {
    const { tokens } = this;
    const bound = (): Expression | undefined => (tokens.sees(':') || tokens.sees(']') ? undefined : this.expression());
    const start = tokens.sees(':') ? undefined : this.tuple();
    if (start && !tokens.sees(':')) return { kind: 'item', of, key: start };
    tokens.expect(':');
    return { kind: 'slice', of, start, stop: bound(), step: tokens.accept(':') && bound() };
  }

  #call(callee: Expression): Expression {
    return { kind: 'call', callee, line: this.tokens.peek().line, args: this.#arguments() };
  }

  #filtered(start: Expression): Expression {
    for (let of = start; ; ) {
      if (this.tokens.accept('|')) of = { kind: 'filter', of, ...this.filterCall() };
      else if (this.tokens.accept('is')) of = this.#test(of);
      else if (this.tokens.sees('(')) of = this.#call(of);
      else return of;
    }
  }

  protected filterCall(): FilterCall {
    const { line } = this.tokens.peek();
    let name = this.tokens.name();
    while (this.tokens.accept('.')) name += `.${this.tokens.name()}`;
    return { name, line, args: this.#arguments() };
  }

  #test(of: Expression): Expression {
    const { tokens } = this;
    const negated = tokens.accept('not');
    const call = this.filterCall();
    const isOperand =
      ['name', 'string', 'integer', 'float'].includes(tokens.peek().type) || tokens.sees('[') || tokens.sees('{');
    if (isOperand && !tokens.sees(')', -1) && !['else', 'or', 'and', 'if'].some((word) => tokens.sees(word))) {
      call.args.positional.push(this.#postfix(this.#primary()));
    }
    const test: Expression = { kind: 'test', of, ...call };
    return negated ? { kind: 'not', of: test } : test;
  }

  #arguments(): Arguments {
    const { tokens } = this;
    const args: Arguments = { positional: [], named: [] };
    if (!tokens.accept('(')) return args;
    tokens.separated(')', () => {
      if (!args.spreadList && tokens.accept('*')) args.spreadList = this.expression();
      else if (!args.spreadMapping && tokens.accept('**')) args.spreadMapping = this.expression();
      else if (tokens.peek().type === 'name' && tokens.sees('=', 1)) {
        const name = tokens.name();
        tokens.expect('=');
        args.named.push([name, this.expression()]);
      } else if (args.named.length > 0 || args.spreadList || args.spreadMapping) {
        throw tokens.error('an argument without a name must come before the named ones');
      } else args.positional.push(this.expression());
    });
    return args;
  }
}
