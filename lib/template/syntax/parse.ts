import type { Expression, Statement } from './ast.ts';
import { ExpressionParser } from './expressions.ts';
import { DEFAULT_SYNTAX, expressionTokens, type Syntax, TemplateSyntaxError, templateTokens } from './lexer.ts';
import { StatementParser } from './statements.ts';
import { Tokens } from './tokens.ts';

const HEADER = '#jinja2:';
const CACHE_SIZE = 10_000;

export function isTemplate(text: string): boolean {
  return /\{[{%#]/.test(text) || text.startsWith(HEADER);
}

/** A condition in this form is rendered, and not read as an expression. */
export function isWhollyTemplate(text: string): boolean {
  return (/^\{[{%#]/.test(text) && /[}%#]\}$/.test(text)) || text.startsWith(HEADER);
}

function cached<T>(parse: (source: string) => T): (source: string) => T {
  const cache = new Map<string, T>();
  return (source) => {
    const parsed = cache.get(source) ?? parse(source);
    if (cache.size >= CACHE_SIZE) cache.clear();
    cache.set(source, parsed);
    return parsed;
  };
}

function withHeader(header: string, syntax: Syntax): Syntax {
  const settings = header.split(',').filter((setting) => setting.trim() !== '');
  const entries = settings.map((setting) => {
    const [, name = setting, value = ''] = /^\s*(\w+)\s*:\s*(.*?)\s*$/.exec(setting) ?? [];
    if (!Object.hasOwn(syntax, name)) throw new TemplateSyntaxError(`${HEADER} ${name.trim()} is not supported`, 1);
    const isFlag = name.endsWith('_blocks');
    if (isFlag && /^(True|False)$/.test(value)) return [name, value === 'True'];
    if (!isFlag && /^(['"]).+\1$/.test(value)) return [name, value.slice(1, -1)];
    throw new TemplateSyntaxError(`${HEADER} ${name} must be ${isFlag ? 'True or False' : 'a quoted string'}`, 1);
  });
  return { ...syntax, ...Object.fromEntries(entries) };
}

export function parseTemplate(source: string, syntax: Syntax, literalBackslashes: boolean): Statement[] {
  const [headerLine = '', header] = /^#jinja2:(.*)\r?\n?/.exec(source) ?? [];
  const settings = header === undefined ? syntax : withHeader(header, syntax);
  const tokens = templateTokens(source.slice(headerLine.length), settings, literalBackslashes);
  if (header !== undefined) for (const token of tokens) token.line++;
  return new StatementParser(new Tokens(tokens)).statements();
}

function parseBare(source: string, literalBackslashes: boolean): Expression {
  const tokens = new Tokens(expressionTokens(source, literalBackslashes));
  const expression = new ExpressionParser(tokens).expression();
  tokens.expectType('end', 'the end of the expression');
  return expression;
}

// Ansible keeps backslashes as they are in what YAML has read, except in conditions, and reads them as escapes in files.
export const parseInline = cached((source) => parseTemplate(source, DEFAULT_SYNTAX, true));
export const parseFile = cached((source) => parseTemplate(source, DEFAULT_SYNTAX, false));
export const parseExpression = cached((source) => parseBare(source, true));
export const parseCondition = cached((source) => parseBare(source, false));
