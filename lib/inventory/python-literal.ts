import { isKey, type Key, mappingOf } from '../common/keys.ts';
import { floatValue } from '../playbook/yaml/scalars.ts';

const TOKEN = /\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[[\]{}(),:]|#.*|[^\s[\]{}(),:#"']+)/gy;
const INTEGER = /^[-+]?(0+|[1-9](_?\d)*|0x[\da-f]+|0o[0-7]+|0b[01]+)$/i;
const FLOAT = /^[-+]?((\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+)$/i;
const WORDS = new Map<string, unknown>([
  ['True', true],
  ['False', false],
  ['None', null],
]);
const CLOSERS = new Map(Object.entries({ '[': ']', '(': ')', '{': '}' }));
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r' };
const MAX_DEPTH = 50;

class NotLiteral extends Error {}

function scalar(token: string): unknown {
  if (WORDS.has(token)) return WORDS.get(token);
  if (/^["']/.test(token)) return token.slice(1, -1).replace(/\\([ntr\\"'])/g, (_, c: string) => ESCAPES[c] ?? c);
  const size = Number(token.replace(/^[-+]|_/g, ''));
  const exact = INTEGER.test(token) ? Number.isSafeInteger(size) : FLOAT.test(token) && Number.isFinite(size);
  if (!exact) throw new NotLiteral();
  const value = token.startsWith('-') && size !== 0 ? -size : size;
  return INTEGER.test(token) ? value : floatValue(value);
}

/** Takes one value off the end of `tokens`, which are in reverse order. */
function take(tokens: string[], depth: number): unknown {
  const token = tokens.pop();
  if (token === undefined || depth > MAX_DEPTH) throw new NotLiteral();
  const closer = CLOSERS.get(token);
  if (closer === undefined) return scalar(token);
  const items: unknown[] = [];
  const entries: [Key, unknown][] = [];
  let commas = 0;
  while (tokens.at(-1) !== closer) {
    const item = take(tokens, depth + 1);
    if (token !== '{') items.push(item);
    else if (tokens.pop() === ':') entries.push([isKey(item) ? item : String(item), take(tokens, depth + 1)]);
    else throw new NotLiteral();
    if (tokens.at(-1) === closer) break;
    if (tokens.pop() !== ',') throw new NotLiteral();
    commas += 1;
  }
  tokens.pop();
  if (token === '{') return mappingOf(entries);
  return token === '(' && items.length === 1 && commas === 0 ? items[0] : items;
}

/** An INI value as Ansible reads it: a Python literal if it is one, and else the text itself. */
export function pythonLiteral(text: string): unknown {
  const matches = [...text.matchAll(TOKEN)];
  if (matches.map(([whole]) => whole).join('') !== text.trimEnd()) return text;
  const tokens = matches.map(([, token = '']) => token).filter((token) => !token.startsWith('#'));
  try {
    const value = take(tokens.reverse(), 0);
    return tokens.length === 0 ? value : text;
  } catch (error) {
    if (error instanceof NotLiteral) return text;
    throw error;
  }
}
