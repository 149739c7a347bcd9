import * as z from 'zod';
import { exactly, mapLeaves, parseBoolean, someLeaf, UNKNOWN, type Unknown } from '../common/values.ts';

/** What the engine puts in place of UNKNOWN before it parses parameters. Any that no schema takes defer the task. */
export const OFFERED: unique symbol = Symbol.for('ichor.offered-unknown');

/** Marks the branch of `orUnknown` that reference docs and the editor schema leave out. */
export const UNKNOWN_BRANCH = 'x-unknown';

const offeredUnknown: z.ZodType<Unknown> = z
  .custom<unknown>((value) => value === OFFERED)
  .meta({ [UNKNOWN_BRANCH]: true })
  .transform((): Unknown => UNKNOWN);

/** A parameter that the task can plan around while its value is unknown. */
export function orUnknown<Value>(schema: z.ZodType<Value>): z.ZodType<Value | Unknown> {
  return z.union([offeredUnknown, schema]);
}

/** Like `orUnknown`, for a list or mapping that is of no use until all of it is known. */
export function orPartlyUnknown<Value>(schema: z.ZodType<Value>): z.ZodType<Value | Unknown> {
  return z.preprocess((value) => (someLeaf(value, (leaf) => leaf === OFFERED) ? OFFERED : value), orUnknown(schema));
}

/** Any value, with unknowns allowed at any depth. */
export const anyValue: z.ZodType<unknown> = z
  .unknown()
  .transform((value) => mapLeaves(value, (leaf) => (leaf === OFFERED ? UNKNOWN : leaf)));

/** A boolean, also as `-e` and INI inventories spell it. */
export const flag: z.ZodType<boolean> = z.preprocess((value) => parseBoolean(value) ?? value, z.boolean());

/** Lets a number's schema take digits in quotes, as `-e` and `key=value` give them. */
export function numeric(schema: z.ZodType<number> = z.int()): z.ZodType<number> {
  return z.preprocess((given) => {
    const value = exactly(given);
    return typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value.trim()) ? Number(value) : value;
  }, schema);
}

// Node's timers cannot be set for longer than about 24 days.
const MAX_SECONDS = 2_000_000;

/** The length of a pause, which may be 0. */
export const seconds: z.ZodType<number> = numeric(z.number().min(0).max(MAX_SECONDS));

/** How long a wait may last. */
export const timeLimit: z.ZodType<number> = numeric(z.number().positive().max(MAX_SECONDS));

/** A list, or one item standing for a list of one. */
export function oneOrMany<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.union([z.array(item), item.transform((one) => [one])]);
}

const MIB_PER_UNIT: Record<string, number> = { k: 1 / 1024, m: 1, g: 1024, t: 1024 * 1024 };

/** A size in MiB, from `32G`, `32GB`, `32 GiB`, or a bare number of `unit`. Units are all powers of 1024. */
export function sizeInMiB(unit: 'M' | 'G'): z.ZodType<number> {
  return z.union([z.number(), z.string()]).transform((value, check) => {
    const [, amount, suffix = unit] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(?:i?b|i)?)?$/i.exec(String(value).trim()) ?? [];
    const size = Number(amount) * (MIB_PER_UNIT[suffix.toLowerCase()] ?? Number.NaN);
    if (size > 0) return Math.ceil(size);
    check.addIssue({ code: 'custom', message: `"${value}" is not a size: write it like 512M or 32G` });
    return z.NEVER;
  });
}

/** The `state` parameter of a task that has `remove`. The engine acts on `absent`. */
export const presence = z.enum(['present', 'absent']).default('present').describe('`absent` removes it.');
