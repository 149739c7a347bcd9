import type * as z from 'zod';
import type { Problem } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { isMapping, valueAt } from '../../common/values.ts';

type Issue = z.core.$ZodIssue;

export interface ParamProblem {
  path: PropertyKey[];
  message: string;
  hint?: string;
  /** The value that was refused. */
  value: unknown;
}

/** What lies behind a problem with parameters. Kept beside it, since a problem is printed and a value may be secret. */
export const refusedParams = new WeakMap<Problem, ParamProblem>();

const TYPE_WORDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

function describe(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (isMapping(value)) return 'a mapping';
  if (typeof value === 'number') return `the number ${value}`;
  return value === null ? 'empty' : (JSON.stringify(value) ?? 'unknown');
}

/** A union's branch that was never a candidate: the value is of another type, or it is the branch for unknowns. */
function isMismatch(issue: Issue): boolean {
  if (issue.path.length > 0) return false;
  if (issue.code === 'invalid_union') return issue.errors.length > 0 && issue.errors.every((b) => b.some(isMismatch));
  return issue.code === 'invalid_type' || (issue.code === 'custom' && issue.message === 'Invalid input');
}

function expectedTypes(issue: Issue): string[] {
  if (issue.code === 'invalid_union') return issue.errors.flat().flatMap(expectedTypes);
  return issue.code === 'invalid_type' && issue.expected !== 'null' ? [issue.expected] : [];
}

/** Every key that a schema or any part of it names, for suggestions. */
function knownKeys(node: unknown, seen = new Set<unknown>()): string[] {
  if (typeof node !== 'object' || node === null || seen.has(node)) return [];
  seen.add(node);
  const parts: unknown = '_zod' in node ? (node as z.ZodType).def : node;
  const own = isMapping(parts) && isMapping(parts.shape) ? Object.keys(parts.shape) : [];
  const inner = isMapping(parts) || Array.isArray(parts) ? Object.values(parts) : [];
  return [...own, ...inner.flatMap((part) => knownKeys(part, seen))];
}

/** Says in plain words why a schema refused its input. `noun` is what the input's keys are called. */
export function paramProblems(
  schema: z.ZodType,
  input: unknown,
  issues: readonly Issue[],
  noun = 'parameter',
  prefix: readonly PropertyKey[] = [],
): ParamProblem[] {
  return issues.flatMap((issue): ParamProblem[] => {
    const path = [...prefix, ...issue.path];
    const value = valueAt(input, path);
    const name = path.join('.');

    if (issue.code === 'unrecognized_keys') {
      return issue.keys.map((key) => ({
        path: [...path, key],
        value: key,
        message: `unknown ${noun} "${[...path, key].join('.')}"`,
        hint: didYouMean(
          key,
          knownKeys(schema).filter((known) => known !== key),
        ),
      }));
    }
    if (issue.code === 'invalid_key') {
      return [{ path, value: name, message: `${name}: ${issue.issues[0]?.message ?? issue.message}` }];
    }
    if (value === undefined && issue.code !== 'custom') {
      return [{ path, value, message: `the ${noun} "${name}" is required` }];
    }
    if (issue.code === 'invalid_union') {
      const candidates = issue.errors.filter((branch) => !branch.some(isMismatch));
      const nearest = candidates.sort((a, b) => a.length - b.length)[0];
      if (nearest) return paramProblems(schema, input, nearest, noun, path);
    }
    if (issue.code === 'invalid_value') {
      const choices = issue.values.map(String);
      const hint = typeof value === 'boolean' ? 'Quote it.' : didYouMean(String(describe(value)).slice(1, -1), choices);
      return [{ path, value, message: `${name} must be one of ${choices.join(', ')}, not ${describe(value)}`, hint }];
    }
    const types = expectedTypes(issue);
    if (types.length === 0) return [{ path, value, message: name ? `${name}: ${issue.message}` : issue.message }];

    const wanted = [...new Set(types.map((type) => TYPE_WORDS[type] ?? type))].join(' or ');
    const needsQuotes = types.includes('string') && (typeof value === 'number' || typeof value === 'boolean');
    return [
      {
        path,
        value,
        message: `${name || `the ${noun}s`} must be ${wanted}, not ${describe(value)}`,
        hint: needsQuotes ? 'Quote it: without quotes YAML reads 1.30, 12:34:56 and yes as other values.' : undefined,
      },
    ];
  });
}
