import { type Command, Failure, type Part, unsimulated, type Word } from './syntax.ts';

const WORD_END = /[\s;&|<>()]/y;

/** Reads the words of a script, with their quotes and substitutions. */
export abstract class Scanner {
  private position = 0;

  constructor(private readonly source: string) {}

  /** The commands inside `$( )`. */
  protected abstract list(): Command;

  protected get ended(): boolean {
    return this.position >= this.source.length;
  }

  /** Takes a sticky pattern. */
  protected peek(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.position;
    return pattern.exec(this.source);
  }

  protected take(pattern: RegExp): RegExpExecArray | null {
    const found = this.peek(pattern);
    if (found) this.position += found[0].length;
    return found;
  }

  protected need(pattern: RegExp): RegExpExecArray {
    const found = this.take(pattern);
    if (found) return found;
    throw this.unexpected();
  }

  protected unexpected(): Failure {
    const next = this.peek(/\S{1,20}/y)?.[0];
    return new Failure(`Syntax error: ${next ? `"${next}"` : 'end of file'} unexpected`, 2);
  }

  protected word(): Word {
    const word = this.parts(WORD_END, false);
    if (word.length === 0) throw this.unexpected();
    return word;
  }

  protected parts(end: RegExp, quoted: boolean): Word {
    const parts: Word = [];
    while (!this.ended && !this.peek(end)) parts.push(...this.part(quoted));
    return parts;
  }

  protected value(): Word {
    return this.parts(WORD_END, false);
  }

  private part(quoted: boolean): Part[] {
    if (this.take(/\\\n/y)) return [];
    const literal = quoted ? this.take(/\\([$`"\\])/y) : (this.take(/\\(.)/y) ?? this.take(/'([^']*)'/y));
    if (literal) return [{ kind: 'text', text: literal[1] ?? '', quoted: true }];
    if (!quoted && this.peek(/'/y)) throw new Failure('Syntax error: Unterminated quoted string', 2);
    if (this.peek(/`/y)) throw unsimulated('backquotes');
    if (this.take(/"/y)) {
      const inner = this.parts(/"/y, true);
      this.need(/"/y);
      return inner.length > 0 ? inner : [{ kind: 'text', text: '', quoted: true }];
    }
    return [this.substitution(quoted) ?? { kind: 'text', text: this.need(/[\w/.~-]+|./sy)[0], quoted }];
  }

  private substitution(quoted: boolean): Part | undefined {
    if (this.take(/\$\(\(/y)) return { kind: 'arithmetic', expression: this.arithmetic(), quoted };
    if (this.take(/\$\(/y)) {
      const body = this.list();
      this.need(/\)/y);
      return { kind: 'command', body, quoted };
    }
    const plain = this.take(/\$([A-Za-z_]\w*|[\d@*#?$])/y);
    if (plain) return { kind: 'parameter', name: plain[1] ?? '', quoted };
    if (!this.peek(/\$\{/y)) return undefined;
    const [, name = '', operator] = this.take(/\$\{(\w+|[@*#?])(:?[-+]|%%?|##?|(?=\}))/y) ?? [];
    if (!name) throw unsimulated('this kind of substitution');
    // Quotes around the whole do not make a pattern literal.
    const argument = this.parts(/\}/y, quoted && !/[%#]/.test(operator ?? ''));
    this.need(/\}/y);
    return { kind: 'parameter', name, operator: operator || undefined, argument, quoted };
  }

  private arithmetic(): Word {
    const expression: Word = [];
    for (let depth = 0; depth > 0 || !this.take(/\)\)/y); ) {
      if (this.peek(/[()]/y)) depth += this.peek(/\(/y) ? 1 : -1;
      expression.push(...this.part(true));
    }
    return expression;
  }
}
