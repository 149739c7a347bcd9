import * as z from 'zod';
import { BoundedRegExp } from '../../../lib/common/bounded-regexp.ts';
import { anchored, expandReplacement, globToPattern, translatePattern } from '../../../lib/common/python-regex.ts';
import { exactly, isMapping } from '../../../lib/common/values.ts';
import type { Vars } from '../../../lib/sdk/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';

/** Text, for which a number or a boolean may stand, as in Ansible. */
export const text: z.ZodType<string> = z.preprocess(
  exactly,
  z.union([z.string(), z.number().transform(String), z.boolean().transform((value) => (value ? 'True' : 'False'))]),
);

/** A list or a mapping as it is, with the order of its keys and the form of its numbers. */
export const data: z.ZodType<unknown[] | Vars> = z
  .unknown()
  .refine((value): value is unknown[] | Vars => Array.isArray(value) || isMapping(value))
  .meta({ type: ['array', 'object'] });

export const path: z.ZodType<string> = z.preprocess(
  (value) => (typeof value === 'number' ? String(value) : exactly(value)),
  z.string().refine((value) => value !== '' && !value.includes('\0'), 'a path cannot be empty or hold a NUL character'),
);

export const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, 'a variable is named with letters, digits and underscores, and no digit first');

/** A list, or one text that commas divide. */
export const commaList: z.ZodType<string[]> = z.union([
  z.array(text),
  text.transform((all) => all.split(',').flatMap((item) => item.trim() || [])),
]);

/** How many of these parameters were given. */
export function given(...values: unknown[]): number {
  return values.filter((value) => value !== undefined).length;
}

/** A pattern in Python's dialect, which finds every match. `flags` are Python's letters. */
export function compiled(pattern: string, flags = '', anchor?: 'match' | 'fullmatch'): BoundedRegExp {
  const own = translatePattern(pattern, flags);
  return new BoundedRegExp(anchor ? anchored(own.source, anchor) : own.source, own.flags, pattern);
}

/** Whether it matches, which leaves nothing behind in the pattern. */
export const matches = (pattern: BoundedRegExp, subject: string): boolean => pattern.execAll(subject).length > 0;

/** A replacement with the match's groups in place of `\1` and `\g<name>`. */
export function expanded(replacement: string, match: RegExpMatchArray): string {
  return expandReplacement(replacement, match, (message) => {
    throw new IchorError(message, { hint: 'Write a backslash as two.' });
  });
}

export const matchesGlob = (glob: string, name: string): boolean =>
  matches(compiled(globToPattern(glob), 's', 'fullmatch'), name);

/** A regular expression, as it was written. */
export const pattern: z.ZodType<string> = text.superRefine((written, check) => {
  try {
    compiled(written);
  } catch {
    check.addIssue({ code: 'custom', message: `"${written}" is not a regular expression` });
  }
});

/** One that finds the first match, and in which `^` and `$` stand for those of any line. */
export const regularExpression: z.ZodType<BoundedRegExp> = pattern.transform((written) => {
  const { source, flags } = translatePattern(written, 'm');
  return new BoundedRegExp(source, flags.replace('g', ''), written);
});

/** Fields of a result that mean something to the engine, and so cannot carry data that happens to bear their name. */
export const ENGINE_FIELDS = ['changed', 'failed', 'skipped', 'hint', 'changes', 'held'];
