import { codeEscape } from '../python/text.ts';
import { float, integer, type Value } from '../python/values.ts';

const TRUE = /^(yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^[-+]?(0b[01][01_]*|0[0-7_]*|0x[\da-fA-F][\da-fA-F_]*|[1-9][\d_]*(:[0-5]?\d)*)$/;
const FLOAT = /^([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?$/;
const TIMESTAMP = /^\d{4}-(\d\d-\d\d$|\d\d?-\d\d?([Tt]|\s+)\d\d?:\d\d:\d\d(\.\d*)?(\s*(Z|[-+]\d\d?(:\d\d)?))?$)/;

/** What an unquoted scalar means in YAML 1.1, as Ansible reads it. */
export function plainScalar(text: string): Value {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
  if (FLOAT.test(text)) return float(Number(text.replaceAll('_', '')));
  if (/^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return Number(text.replace(/\.inf/i, 'Infinity'));
  if (!INTEGER.test(text)) return text;
  const places = text
    .replace(/[-+_]/g, '')
    .replace(/^0(?=\d)/, '0o')
    .split(':');
  return integer(places.reduce((total, place) => total * 60n + BigInt(place), 0n) * (text.startsWith('-') ? -1n : 1n));
}

export interface Placement {
  inFlow: boolean;
  isKey: boolean;
  /** Where the text starts, where its further lines start, and the column after which a line is broken. */
  column: number;
  indent: number;
  width: number;
}

const UNPRINTABLE = /[^\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const ESCAPES = new Map(
  Object.entries({
    '\0': '0',
    '\x07': 'a',
    '\b': 'b',
    '\t': 't',
    '\n': 'n',
    '\v': 'v',
    '\f': 'f',
    '\r': 'r',
    '\x1b': 'e',
    '"': '"',
    '\\': '\\',
    '\x85': 'N',
    '\u2028': 'L',
    '\u2029': 'P',
  }),
);

function mayBePlain(text: string, inFlow: boolean): boolean {
  if (plainScalar(text) !== text || TIMESTAMP.test(text) || text === '=' || text === '<<') return false;
  if (/^(---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[-?:]( |$))|:( |$)| #| $|\n/.test(text)) return false;
  return !inFlow || !/[,?[\]{}:]/.test(text);
}

function doubleQuoted(text: string): string {
  const escaped = [...text].map((character) => {
    if (ESCAPES.has(character)) return `\\${ESCAPES.get(character)}`;
    return UNPRINTABLE.test(character)
      ? codeEscape(character).replace(/(?<=..).+/, (hex) => hex.toUpperCase())
      : character;
  });
  return `"${escaped.join('')}"`;
}

/** Breaks a scalar's lines at lone spaces past the width. A newline of its own is written as an empty line. */
function folded(text: string, { column, indent, width }: Placement): string {
  const margin = ' '.repeat(indent);
  let at = column;
  return text.replace(/\n+| +|[^\n ]+/g, (piece, index: number) => {
    const atEdge = /^['"]$/.test(text.slice(0, index)) || /^['"]$/.test(text.slice(index + 1));
    const breaks = piece.startsWith('\n') || (piece === ' ' && at > width && !atEdge);
    at = breaks ? indent : at + [...piece].length;
    return breaks ? `\n${piece.replace(' ', '')}${margin}` : piece;
  });
}

/** A string in the style that Ansible's YAML writer chooses. */
export function stringScalar(text: string, placement: Placement): string {
  if (UNPRINTABLE.test(text) || / \n|\n /.test(text) || (placement.isKey && text.includes('\n'))) {
    return placement.isKey ? doubleQuoted(text) : folded(doubleQuoted(text), placement);
  }
  const written = mayBePlain(text, placement.inFlow) ? text : `'${text.replaceAll("'", "''")}'`;
  return placement.isKey ? written : folded(written, placement);
}
