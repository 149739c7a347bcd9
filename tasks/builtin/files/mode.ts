import * as z from 'zod';

/** Permission bits, or chmod's symbolic form. */
export type Mode = number | string;

const CLAUSE = '[ugoa]*(?:[-+=](?:[ugo]|[rwxXst]*))+';
const SYMBOLIC = new RegExp(`^${CLAUSE}(?:,${CLAUSE})*$`);
const ALL = 0o7777;
const WHOSE: Record<string, number> = { u: 0o4700, g: 0o2070, o: 0o1007, a: ALL };
const BITS: Record<string, number> = { r: 0o444, w: 0o222, x: 0o111, s: 0o6000, t: 0o1000 };
const SHIFT: Record<string, number> = { u: 6, g: 3, o: 0 };

/** YAML reads `644` as a decimal number, which as a mode is 1204 and never what was meant. */
function lacksItsZero(value: number): boolean {
  return (value > 0o777 && /^[0-7]{3}$/.test(String(value))) || [1777, 2750, 2755, 2770, 2775].includes(value);
}

/** A mode's schema, which also lets these words pass. */
export function modeSchema(...words: string[]): z.ZodType<Mode> {
  return z.union([z.number(), z.string()]).transform((value, check) => {
    const refuse = (message: string): never => {
      check.addIssue({ code: 'custom', message });
      return z.NEVER;
    };
    if (typeof value === 'string' && (SYMBOLIC.test(value) || words.includes(value))) return value;
    if (typeof value === 'number' && lacksItsZero(value)) {
      return refuse(`${value} without quotes is a decimal number: write "0${value}"`);
    }
    const bits = typeof value === 'number' ? value : Number(value.replace(/^(?:0o)?([0-7]+)$|^.*$/s, '0o$1'));
    if (Number.isInteger(bits) && bits >= 0 && bits <= ALL) return bits;
    return refuse(`"${value}" is not a mode: write it like "0644" or u=rw,go=r`);
  });
}

/** The bits that a file which now has `current` should have. */
export function applyMode(mode: Mode, current: number, isFolder: boolean, umask: number): number {
  if (typeof mode === 'number') return mode;
  let bits = current;
  for (const clause of mode.split(',')) {
    const [who = ''] = /^[ugoa]*/.exec(clause) ?? [];
    const whose = [...(who || 'a')].reduce((mask, letter) => mask | (WHOSE[letter] ?? 0), 0);
    for (const [, operator, letters = ''] of clause.matchAll(/([-+=])(\w*)/g)) {
      const meaning = (letter: string): number => {
        if (letter === 'X') return isFolder || bits & 0o111 ? 0o111 : 0;
        return BITS[letter] ?? ((bits >> (SHIFT[letter] ?? 0)) & 7) * 0o111;
      };
      const named = [...letters].reduce((all, letter) => all | meaning(letter), 0) & whose & (who ? ALL : ~umask);
      if (operator === '-') bits &= ~named;
      else bits = (operator === '=' ? bits & ~whose : bits) | named;
    }
  }
  return bits;
}

export function showMode(bits: number): string {
  return bits.toString(8).padStart(4, '0');
}
