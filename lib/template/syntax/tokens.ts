import { RAW_HINT, TemplateSyntaxError, type Token } from './lexer.ts';

const MAX_NESTING = 100;
const END: Token = { type: 'end', text: '', line: 1 };

/** The parsers' place in a list of tokens. */
export class Tokens {
  #at = 0;
  #nesting = 0;

  constructor(private readonly tokens: readonly Token[]) {}

  peek(ahead = 0): Token {
    return this.tokens[this.#at + ahead] ?? this.tokens.at(-1) ?? END;
  }

  next(): Token {
    const token = this.peek();
    this.#at++;
    return token;
  }

  /** Whether this operator or word comes next. */
  sees(text: string, ahead = 0): boolean {
    const token = this.peek(ahead);
    return token.text === text && (token.type === 'operator' || token.type === 'name');
  }

  accept<Text extends string>(...texts: Text[]): Text | undefined {
    const found = texts.find((text) => this.sees(text));
    if (found !== undefined) this.#at++;
    return found;
  }

  expect(text: string): void {
    if (!this.accept(text)) throw this.unexpected(text);
  }

  expectType(type: Token['type'], wanted: string): string {
    if (this.peek().type !== type) throw this.unexpected(wanted);
    return this.next().text;
  }

  name(): string {
    return this.expectType('name', 'a name');
  }

  /** Reads items up to a closing bracket, which a comma may precede. */
  separated<T>(closer: string, read: () => T): T[] {
    const items: T[] = [];
    while (!this.accept(closer)) {
      items.push(read());
      if (!this.sees(closer) && !this.accept(',')) throw this.unexpected(`a comma or ${closer}`);
    }
    return items;
  }

  nested<T>(read: () => T): T {
    if (++this.#nesting > MAX_NESTING) throw this.error(`nested more than ${MAX_NESTING} deep`);
    const result = read();
    this.#nesting--;
    return result;
  }

  error(message: string, hint?: string): TemplateSyntaxError {
    return new TemplateSyntaxError(message, this.peek().line, hint);
  }

  unexpected(wanted: string): TemplateSyntaxError {
    const { type, text } = this.peek();
    const found = type === 'end' ? 'the end' : type === 'string' ? 'a string' : text;
    return this.error(`expected ${wanted} but found ${found}`, this.#hint());
  }

  #hint(): string | undefined {
    if (this.sees('{') && (this.sees('{', 1) || this.sees('{', -1))) return NESTED_HINT;
    if (this.sees('}') && this.sees('}', 1) && this.sees('{', -2)) return NESTED_HINT;
    if (this.sees('=')) return 'Compare with ==.';
    if (this.sees('.') && this.peek(-1).type === 'output') return RAW_HINT;
    return undefined;
  }
}

const NESTED_HINT = 'Inside an expression or a condition, write variables without {{ }}.';
