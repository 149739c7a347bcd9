// Python's dialect of regular expressions, in JavaScript's.

type Fail = (message: string) => never;

const WORD = '\\p{L}\\p{N}_';
const BOUNDARY = `(?:(?<=[${WORD}])(?![${WORD}])|(?<![${WORD}])(?=[${WORD}]))`;
const START = '(?<![^])';
const END = '(?![^])';
const OUTSIDE_CLASS = new Map(
  Object.entries({ A: START, Z: END, z: END, w: `[${WORD}]`, W: `[^${WORD}]`, b: BOUNDARY, B: `(?!${BOUNDARY})` }),
);
const PIECE = /\\(?:0[0-7]{0,2}|.)|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<|\(\?P=\w+\)|\(\?#[^)]*\)|\{\d*,\d*\}|\{\d+\}|./gsu;

const literal = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;

function escapeSequence(piece: string): string {
  if (piece === '\\a') return '\\x07';
  if (piece.startsWith('\\0')) return literal(String.fromCodePoint(Number.parseInt(piece.slice(1), 8)));
  return /^\\[A-Za-z\d]/.test(piece) ? piece : literal(piece.slice(1));
}

function characterClass(piece: string): string {
  const inner = piece
    .slice(1, -1)
    .replace(/\\.|\]/gsu, (one) => (one === ']' ? '\\]' : one === '\\w' ? WORD : escapeSequence(one)));
  return `[${inner}]`;
}

function translate(piece: string, flags: string): string {
  if (piece.length > 1 && piece.startsWith('\\')) return OUTSIDE_CLASS.get(piece.slice(1)) ?? escapeSequence(piece);
  if (piece.length > 1 && piece.startsWith('[')) return characterClass(piece);
  if (piece === '(?P<') return '(?<';
  if (piece.startsWith('(?P=')) return `\\k<${piece.slice(4, -1)}>`;
  if (piece.startsWith('(?#')) return '';
  if (piece.startsWith('{,')) return `{0${piece.slice(1)}`;
  if (piece === '.') return flags.includes('s') ? '[^]' : '[^\\n]';
  if (piece === '^') return flags.includes('m') ? '(?<![^\\n])' : START;
  if (piece === '$') return flags.includes('m') ? '(?![^\\n])' : `(?=\\n?${END})`;
  return '{}]'.includes(piece) ? literal(piece) : piece;
}

/** The source and flags of a global RegExp. `flags` are Python's letters: i, m, s and x. */
export function translatePattern(pattern: string, flags: string): { source: string; flags: string } {
  const inline = /^(?:\(\?[imsxu]+\))*/.exec(pattern)?.[0] ?? '';
  const all = flags + inline;
  let body = pattern.slice(inline.length);
  if (all.includes('x')) body = body.replace(/(\\.|\[(?:\\.|[^\]\\])*\])|\s+|#.*/g, '$1');
  return { source: body.replace(PIECE, (piece) => translate(piece, all)), flags: all.includes('i') ? 'giu' : 'gu' };
}

/** The source of a pattern that must match at the start of a text, or all of it. */
export function anchored(source: string, anchor: 'match' | 'fullmatch'): string {
  return `${START}(?:${source})${anchor === 'fullmatch' ? END : ''}`;
}

/** A shell's pattern, such as `*.ya?l`, as one of Python's. */
export function globToPattern(glob: string): string {
  return glob.replace(/\[!?[^\]]+\]|./gs, (piece) => {
    if (piece.length > 1) return piece.replace('[!', '[^');
    return piece === '*' ? '.*' : piece === '?' ? '.' : piece.replace(/[\\^$.+()[\]{}|]/, '\\$&');
  });
}

/** A group by number or name. One that took no part in the match is null. */
export function groupOf(match: RegExpMatchArray, reference: string, fail: Fail): string | null {
  const numbered = /^\d+$/.test(reference);
  if (numbered ? Number(reference) >= match.length : !Object.hasOwn(match.groups ?? {}, reference)) {
    fail(`the pattern has no group ${reference}`);
  }
  return (numbered ? match[Number(reference)] : match.groups?.[reference]) ?? null;
}

const ESCAPES = new Map(
  Object.entries({ n: '\n', t: '\t', r: '\r', f: '\f', v: '\v', a: '\x07', b: '\b', 0: '\0', '\\': '\\' }),
);

export function expandReplacement(replacement: string, match: RegExpMatchArray, fail: Fail): string {
  return replacement.replace(
    /\\(?:g<(\w+)>|([1-9]\d?)|(.))/gs,
    (all, name?: string, number?: string, other: string = '') => {
      const reference = name ?? number;
      if (reference !== undefined) return groupOf(match, reference, fail) ?? '';
      return ESCAPES.get(other) ?? (/[a-z]/i.test(other) ? fail(`the replacement has a bad escape, ${all}`) : all);
    },
  );
}
