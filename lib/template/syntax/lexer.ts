import { IchorError } from '../../common/errors.ts';
import { withUnixLineEnds } from '../../common/line-ends.ts';

export interface Token {
  type: 'text' | 'name' | 'string' | 'integer' | 'float' | 'operator' | 'output' | 'statement' | 'close' | 'end';
  text: string;
  line: number;
}

/** Jinja's own settings, by the names that a `#jinja2:` header uses. */
export const DEFAULT_SYNTAX = {
  variable_start_string: '{{',
  variable_end_string: '}}',
  block_start_string: '{%',
  block_end_string: '%}',
  comment_start_string: '{#',
  comment_end_string: '#}',
  trim_blocks: true,
  lstrip_blocks: false,
};
export type Syntax = typeof DEFAULT_SYNTAX;

export class TemplateSyntaxError extends IchorError {
  constructor(
    message: string,
    readonly line: number,
    hint?: string,
  ) {
    super(message, { hint });
  }
}

const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

const SPACE = /\s+/y;
const PATTERNS: [Token['type'], RegExp][] = [
  ['float', /(?<!\.)\d+(?:_\d+)*(?:(?:\.\d+(?:_\d+)*)?e[+-]?\d+|\.\d+(?:_\d+)*)/iy],
  ['integer', /0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*/iy],
  ['name', /[\p{ID_Start}_]\p{ID_Continue}*/uy],
  ['string', /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy],
  ['operator', /\*\*|\/\/|[=!<>]=|[-+*/%~[\](){}<>=.:|,]/y],
];
const ESCAPES = new Map(
  Object.entries({
    n: '\n',
    t: '\t',
    r: '\r',
    a: '\x07',
    b: '\b',
    f: '\f',
    v: '\v',
    '\n': '',
    '\\': '\\',
    "'": "'",
    '"': '"',
  }),
);

function decodeEscapes(text: string): string {
  return text.replace(
    /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[0-7]{1,3}|.)/gs,
    (all, code) => {
      if (/^[0-7]/.test(code)) return String.fromCodePoint(Number.parseInt(code, 8));
      if (code.length > 1) return String.fromCodePoint(Number.parseInt(code.slice(1), 16));
      return ESCAPES.get(code) ?? all;
    },
  );
}

class Lexer {
  readonly tokens: Token[] = [];
  #at = 0;
  #line = 1;

  constructor(private readonly source: string) {}

  template(syntax: Syntax, literalBackslashes: boolean): void {
    const { variable_start_string: variable, block_start_string: block, comment_start_string: comment } = syntax;
    const starts = [variable, block, comment].sort((a, b) => b.length - a.length).map(escapeRegExp);
    const opening = new RegExp(`(${starts.join('|')})([-+]?)`, 'g');
    const blockEnd = closing(syntax.block_end_string, syntax.trim_blocks);
    const rawStart = new RegExp(`\\s*raw\\s*(?:${closing(syntax.block_end_string, false)})`, 'y');
    const rawEnd = new RegExp(`(${escapeRegExp(block)})([-+]?)\\s*endraw\\s*(?:${blockEnd})`, 'g');
    const variableEnd = escapeRegExp(syntax.variable_end_string);

    for (let tag = this.#find(opening); tag; tag = this.#find(opening)) {
      this.#textBefore(tag, syntax.lstrip_blocks && tag[1] !== variable);
      if (tag[1] === variable) {
        this.#push('output', variable);
        this.code(
          new RegExp(`-${variableEnd}\\s*|${variableEnd}`, 'y'),
          literalBackslashes,
          syntax.variable_end_string,
        );
      } else if (tag[1] === comment) {
        const end = this.#find(new RegExp(closing(syntax.comment_end_string, syntax.trim_blocks), 'g'));
        if (!end) throw this.#error(`a comment is never closed with ${syntax.comment_end_string}`, RAW_HINT);
        this.#moveTo(end.index + end[0].length);
      } else if (this.#take(rawStart) !== undefined) {
        const end = this.#find(rawEnd);
        if (!end) throw this.#error('raw is never closed with endraw');
        this.#textBefore(end, syntax.lstrip_blocks);
      } else {
        this.#push('statement', block);
        this.code(new RegExp(blockEnd, 'y'), false, syntax.block_end_string);
      }
    }
    if (this.#at < this.source.length) this.#push('text', this.source.slice(this.#at));
    this.#push('end', '');
  }

  /** Reads tokens up to a closing delimiter, or without one to the end. */
  code(end: RegExp | undefined, literalBackslashes: boolean, delimiter = ''): void {
    const line = this.#line;
    let depth = 0;
    for (;;) {
      this.#take(SPACE);
      if (end && depth <= 0 && this.#take(end) !== undefined) break;
      if (this.#at >= this.source.length) {
        if (!end) break;
        throw new TemplateSyntaxError(depth > 0 ? 'a bracket is never closed' : `${delimiter} is missing`, line);
      }
      const { type, text } = this.#token();
      if (type === 'operator' && '([{'.includes(text)) depth++;
      if (type === 'operator' && ')]}'.includes(text)) depth--;
      if (type !== 'string') this.#push(type, text);
      else this.#push(type, literalBackslashes ? text.slice(1, -1) : decodeEscapes(text.slice(1, -1)));
    }
    this.#push(end ? 'close' : 'end', delimiter);
  }

  #token(): Omit<Token, 'line'> {
    for (const [type, pattern] of PATTERNS) {
      const text = this.#take(pattern);
      if (text !== undefined) return { type, text };
    }
    const character = String.fromCodePoint(this.source.codePointAt(this.#at) ?? 0);
    if (`'"`.includes(character)) throw this.#error(`a string is never closed with ${character}`);
    throw this.#error(`unexpected ${character}`, '&!'.includes(character) ? 'Write and, or and not.' : RAW_HINT);
  }

  #textBefore(tag: RegExpExecArray, stripIndent: boolean): void {
    let text = this.source.slice(this.#at, tag.index);
    if (tag[2] === '-') text = text.trimEnd();
    else if (stripIndent && tag[2] !== '+') {
      const lineStart = tag.index === 0 ? 0 : this.source.lastIndexOf('\n', tag.index - 1) + 1;
      if (lineStart >= this.#at && this.source.slice(lineStart, tag.index).trim() === '') {
        text = this.source.slice(this.#at, lineStart);
      }
    }
    if (text !== '') this.#push('text', text);
    this.#moveTo(tag.index + tag[0].length);
  }

  #find(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    return pattern.exec(this.source);
  }

  #take(pattern: RegExp): string | undefined {
    const text = this.#find(pattern)?.[0];
    if (text !== undefined) this.#moveTo(this.#at + text.length);
    return text;
  }

  #moveTo(index: number): void {
    for (; this.#at < index; this.#at++) if (this.source[this.#at] === '\n') this.#line++;
  }

  #push(type: Token['type'], text: string): void {
    this.tokens.push({ type, text, line: this.#line });
  }

  #error(message: string, hint?: string): TemplateSyntaxError {
    return new TemplateSyntaxError(message, this.#line, hint);
  }
}

export const RAW_HINT =
  'If this text is not meant as Jinja, mark it !unsafe or put it between {% raw %} and {% endraw %}.';

function closing(delimiter: string, trim: boolean): string {
  const end = escapeRegExp(delimiter);
  return `\\+${end}|-${end}\\s*|${end}${trim ? '\\n?' : ''}`;
}

/** With `literalBackslashes`, strings inside `{{ }}` keep their backslashes, as YAML has already read them once. */
export function templateTokens(source: string, syntax: Syntax, literalBackslashes: boolean): Token[] {
  const lexer = new Lexer(withUnixLineEnds(source).replace(/\n$/, ''));
  lexer.template(syntax, literalBackslashes);
  return lexer.tokens;
}

export function expressionTokens(source: string, literalBackslashes: boolean): Token[] {
  const lexer = new Lexer(source);
  lexer.code(undefined, literalBackslashes);
  return lexer.tokens;
}
