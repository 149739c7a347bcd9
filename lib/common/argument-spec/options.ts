import * as z from 'zod';
import { asList, parseBoolean, type Vars } from '../values.ts';

const TYPES = [
  ...(['str', 'int', 'float', 'bool', 'list', 'dict', 'path', 'raw'] as const),
  ...(['bytes', 'bits', 'json', 'jsonarg'] as const),
];
export type OptionType = (typeof TYPES)[number];

/** One variable of an argument spec, or one key of a mapping in it, under Ansible's names. */
export interface Option {
  type?: OptionType | null;
  elements?: OptionType | null;
  description?: string;
  required?: boolean;
  /** It is checked like a value, but sets no variable. */
  default?: unknown;
  /** Text is a template that has not been rendered yet. */
  choices?: unknown[] | string | null;
  aliases?: string[] | null;
  no_log?: boolean;
  options?: Options | null;
  apply_defaults?: boolean;
  mutually_exclusive?: string[][];
  required_together?: string[][];
  required_one_of?: string[][];
  required_by?: Record<string, string | string[]>;
  /** A key, its value, the keys that are then required, and whether one of those is enough. */
  required_if?: [string, unknown, string[], (boolean | undefined)?][];
}

export type Options = Record<string, Option>;

const type = z.enum(TYPES).nullish();
const flag = z.preprocess((value) => parseBoolean(value) ?? value ?? false, z.boolean()).optional();
const names = z.array(z.string());
const groups = z.array(z.union([names, z.string().transform((name) => [name])])).optional();

/** Text, or a list of paragraphs. */
export const prose: z.ZodType<string> = z.unknown().transform((value) => asList(value).join(' ').trim());

// Keys that only Ansible's own documentation reads, such as version_added, are dropped.
const option: z.ZodType<Option> = z.object({
  type,
  elements: type,
  description: prose.optional(),
  required: flag,
  default: z.unknown().optional(),
  choices: z.union([z.array(z.unknown()), z.string().regex(/\{[{%]/, 'choices must be a list')]).nullish(),
  aliases: names.nullish(),
  no_log: flag,
  options: z.lazy(() => optionsSchema).nullish(),
  apply_defaults: flag,
  mutually_exclusive: groups,
  required_together: groups,
  required_one_of: groups,
  required_by: z.record(z.string(), z.union([z.string(), names])).optional(),
  required_if: z.array(z.tuple([z.string(), z.unknown(), names, z.boolean().optional()])).optional(),
});

export const optionsSchema: z.ZodType<Options, Vars> = z.record(
  z.string(),
  option.refine((each) => !each.required || (each.default ?? null) === null, 'required and default exclude each other'),
);

/** For a family such as `patches_*`, which stands for every variable whose name starts so: that start. */
export function familyPrefix(name: string): string | undefined {
  return name.endsWith('*') ? name.slice(0, -1) : undefined;
}

/** The options with each family replaced by those of the variables that belong to it. */
export function withFamilies(options: Options, variables: readonly string[]): Options {
  const members = Object.entries(options).flatMap(([name, each]) => {
    const prefix = familyPrefix(name);
    return prefix === undefined ? [] : variables.filter((one) => one.startsWith(prefix)).map((one) => [one, each]);
  });
  const single = Object.entries(options).filter(([name]) => familyPrefix(name) === undefined);
  return Object.fromEntries([...members, ...single]);
}
