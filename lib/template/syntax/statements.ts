import { didYouMean } from '../../common/suggest.ts';
import type { Expression, FilterCall, Macro, Statement, StatementBody, Target } from './ast.ts';
import { ExpressionParser } from './expressions.ts';
import { TemplateSyntaxError } from './lexer.ts';

const STATEMENTS = ['if', 'for', 'set', 'filter', 'with', 'macro', 'call', 'include', 'import', 'from', 'raw'];
const REFUSED = new Map([
  ['extends', 'Use include or macros.'],
  ['block', 'Use include or macros.'],
  ['do', 'Write {% set _ = ... %}.'],
  ['break', 'Filter the loop: {% for x in items if condition %}.'],
  ['continue', 'Filter the loop: {% for x in items if condition %}.'],
  ['autoescape', 'Use the escape filter.'],
  ['trans', 'Write the text without it.'],
  ['print', 'Write {{ ... }}.'],
]);

export class StatementParser extends ExpressionParser {
  /** Reads up to one of the closing words, which is left unread. With none, reads to the end. */
  statements(...closers: string[]): Statement[] {
    const { tokens } = this;
    const opened = tokens.peek().line;
    const body: Statement[] = [];
    for (;;) {
      const { type, text, line } = tokens.next();
      if (type === 'end') {
        if (closers.length === 0) return body;
        throw new TemplateSyntaxError(`{% ${closers[0]} %} is missing`, opened);
      }
      if (type === 'text') body.push({ kind: 'text', text, line });
      else if (type === 'statement' && closers.some((word) => tokens.sees(word))) return body;
      else {
        const read = (): StatementBody =>
          type === 'output' ? { kind: 'output', value: this.tuple() } : this.#statement(closers[0]);
        body.push({ ...tokens.nested(read), line });
        tokens.expectType('close', type === 'output' ? '}}' : '%}');
      }
    }
  }

  #statement(awaited: string | undefined): StatementBody {
    const { tokens } = this;
    const word = tokens.name();
    switch (word) {
      case 'if':
        return this.#if();
      case 'for':
        return this.#for();
      case 'set':
        return this.#set();
      case 'filter':
        return { kind: 'capture', filters: [this.filterCall(), ...this.#filters()], body: this.#block('endfilter') };
      case 'with':
        return { kind: 'with', bindings: this.#bindings(), body: this.#block('endwith') };
      case 'macro':
        return { kind: 'macro', name: tokens.name(), parameters: this.#parameters(), body: this.#block('endmacro') };
      case 'call':
        return this.#callBlock();
      case 'include':
      case 'import':
      case 'from':
        return this.#load(word);
    }
    if (REFUSED.has(word)) throw tokens.error(`{% ${word} %} is not supported`, REFUSED.get(word));
    const hint = didYouMean(
      word,
      [...STATEMENTS, 'elif', 'else', awaited ?? 'if'].filter((known) => known !== word),
    );
    throw tokens.error(`unexpected {% ${word} %}${awaited ? ` before {% ${awaited} %}` : ''}`, hint);
  }

  #body(...closers: string[]): Statement[] {
    this.tokens.accept(':');
    this.tokens.expectType('close', '%}');
    return this.statements(...closers);
  }

  #block(closer: string): Statement[] {
    const body = this.#body(closer);
    this.tokens.expect(closer);
    return body;
  }

  #otherwise(closer: string): Statement[] {
    if (this.tokens.accept('else')) return this.#block(closer);
    this.tokens.expect(closer);
    return [];
  }

  #if(): StatementBody {
    const branches: [Expression, Statement[]][] = [];
    do branches.push([this.tuple(), this.#body('endif', 'elif', 'else')]);
    while (this.tokens.accept('elif'));
    return { kind: 'if', branches, otherwise: this.#otherwise('endif') };
  }

  #for(): StatementBody {
    const target = this.#targets();
    this.tokens.expect('in');
    return {
      kind: 'for',
      target,
      items: this.tuple(() => this.or()),
      condition: this.tokens.accept('if') && this.expression(),
      recursive: this.tokens.accept('recursive') !== undefined,
      body: this.#body('endfor', 'else'),
      otherwise: this.#otherwise('endfor'),
    };
  }

  #set(): StatementBody {
    const target = this.#targets();
    if (this.tokens.accept('=')) return { kind: 'set', target, value: this.tuple() };
    return { kind: 'capture', target, filters: this.#filters(), body: this.#block('endset') };
  }

  #filters(): FilterCall[] {
    const filters: FilterCall[] = [];
    while (this.tokens.accept('|')) filters.push(this.filterCall());
    return filters;
  }

  #targets(): Target {
    const first = this.#target();
    const all = [first];
    while (this.tokens.accept(',')) all.push(this.#target());
    return all.length > 1 ? all : first;
  }

  #target(): Target {
    const { tokens } = this;
    if (tokens.accept('(')) return tokens.nested(() => tokens.separated(')', () => this.#target()));
    const name = tokens.name();
    return tokens.accept('.') ? { namespace: name, name: tokens.name() } : name;
  }

  #bindings(): [Target, Expression][] {
    const bindings: [Target, Expression][] = [];
    while (this.tokens.peek().type !== 'close') {
      if (bindings.length > 0) this.tokens.expect(',');
      const target = this.#target();
      this.tokens.expect('=');
      bindings.push([target, this.expression()]);
    }
    return bindings;
  }

  #parameters(): Macro['parameters'] {
    const { tokens } = this;
    tokens.expect('(');
    return tokens.separated(')', () => [tokens.name(), tokens.accept('=') && this.expression()]);
  }

  #callBlock(): StatementBody {
    const parameters = this.tokens.sees('(') ? this.#parameters() : [];
    const call = this.expression();
    if (call.kind !== 'call') throw this.tokens.error('{% call %} needs a call of a macro');
    return { kind: 'call-block', call, caller: { name: 'caller', parameters, body: this.#block('endcall') } };
  }

  #load(word: string): StatementBody {
    const { tokens } = this;
    const file = this.expression();
    let statement: StatementBody;
    if (word === 'include') {
      statement = {
        kind: 'include',
        file,
        ignoreMissing: Boolean(tokens.accept('ignore') && tokens.accept('missing')),
      };
    } else {
      tokens.expect(word === 'import' ? 'as' : 'import');
      statement = { kind: 'import', file, as: word === 'import' ? tokens.name() : this.#importedNames() };
    }
    // What is loaded always sees the variables.
    if (tokens.accept('with', 'without')) tokens.expect('context');
    return statement;
  }

  #importedNames(): [string, string][] {
    const names: [string, string][] = [];
    do {
      const name = this.tokens.name();
      names.push([name, this.tokens.accept('as') ? this.tokens.name() : name]);
    } while (this.tokens.accept(','));
    return names;
  }
}
