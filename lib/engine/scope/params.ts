import { IchorError, InputError } from '../../common/errors.ts';
import {
  containsUnknown,
  ExactNumber,
  isMapping,
  isUnknown,
  mapLeaves,
  someLeaf,
  type Vars,
  valueAt,
} from '../../common/values.ts';
import { OFFERED } from '../../sdk/schemas.ts';
import type { Definition } from '../../sdk/task.ts';
import { asText } from '../../template/index.ts';
import type { Scope } from '../../template/types.ts';
import { Computed } from '../../template/types.ts';
import { Deferral } from '../model/invocation.ts';
import type { Invocation } from '../model/run.ts';
import { withScope } from './evaluate.ts';
import { type ParamProblem, paramProblems, refusedParams } from './param-errors.ts';

const isOffered = (leaf: unknown): boolean => leaf === OFFERED;

export function withRealNames(definition: Definition, args: Vars): Vars {
  const { aliases = {}, nullIsUnset } = definition;
  if (!definition.aliases && !nullIsUnset) return args;
  const given = Object.entries(args).filter(([, value]) => value !== null || !nullIsUnset);
  const realName = (key: string): string => (Object.hasOwn(aliases, key) ? (aliases[key] ?? key) : key);
  return Object.fromEntries(given.map(([key, value]) => [realName(key), value]));
}

function known(value: unknown): unknown {
  if (isUnknown(value)) throw new Deferral('the parameters are not known yet');
  return value;
}

function renderArgs(scope: Scope, definition: Definition, written: unknown): Vars {
  const verbatim: Vars = {};
  let toRender = written;
  if (isMapping(written)) {
    // Names are templates too, as in `set_fact: { "ip_{{ item }}": ... }`.
    const named = Object.entries(written).map(([key, value]) => [String(known(scope.render(key))), value] as const);
    const isVerbatim = (key: string): boolean => definition.unrenderedParams?.includes(key) ?? false;
    for (const [key, value] of named) if (isVerbatim(key)) verbatim[key] = value;
    toRender = Object.fromEntries(named.filter(([key]) => !isVerbatim(key)));
  }
  const { paramsAreVariables, exactNumbers } = definition;
  const exact = known(scope.render(toRender, paramsAreVariables ?? exactNumbers));
  const rendered = exactNumbers
    ? mapLeaves(exact, (leaf) => (leaf instanceof Computed ? new ExactNumber(asText(leaf)) : leaf))
    : exact;
  if (!isMapping(rendered)) throw new IchorError(`the parameters of ${definition.name} must be a mapping`);
  return withRealNames(definition, { ...rendered, ...verbatim });
}

/** The invocation's parameters as the playbook gives them: rendered, with `module_defaults` and defaults from variables. */
export function renderParams(
  invocation: Invocation,
  definition: Definition,
  written: unknown = invocation.step.args,
): Promise<Vars> {
  return withScope(invocation, (scope) => {
    const args = {
      ...renderArgs(scope, definition, invocation.frame.moduleDefaults[definition.name] ?? {}),
      ...renderArgs(scope, definition, written),
    };
    for (const [param, variable] of Object.entries(definition.defaultsFrom ?? {})) {
      const value = args[param] ?? scope.get(variable);
      if (value !== undefined && value !== null) args[param] = value;
    }
    for (const param of definition.secretParams ?? [])
      invocation.run.options.redactor.addAll(valueAt(args, param.split('.')));
    return args;
  });
}

export type Checked = { params: unknown } | { problems: ParamProblem[] } | { unknown: string };

/** Parses parameters, telling mistakes from values that are merely not known yet. */
export function checkParams(definition: Definition, args: Vars): Checked {
  const hasUnknown = containsUnknown(args);
  const input = hasUnknown ? mapLeaves(args, (leaf) => (isUnknown(leaf) ? OFFERED : leaf)) : args;
  const unknown = (): Checked => ({ unknown: Object.keys(args).find((key) => containsUnknown(args[key])) ?? '' });
  try {
    const parsed = definition.params.safeParse(input);
    if (parsed.success) return hasUnknown && someLeaf(parsed.data, isOffered) ? unknown() : { params: parsed.data };
    const all = paramProblems(definition.params, input, parsed.error.issues);
    const problems = all.filter(({ value }) => !someLeaf(value, isOffered));
    return problems.length > 0 ? { problems } : { unknown: String(all[0]?.path[0] ?? 'a parameter') };
  } catch (error) {
    // A schema's own transform need not expect an unknown.
    if (hasUnknown) return unknown();
    throw error;
  }
}

export function parseParams(invocation: Invocation, definition: Definition, args: Vars): unknown {
  const checked = checkParams(definition, args);
  if ('params' in checked) return checked.params;
  if ('unknown' in checked) throw new Deferral(`${checked.unknown} is not known yet`);
  throw new InputError(
    checked.problems.map((found) => {
      const { path, message, hint } = found;
      const problem = {
        message: `${definition.name}: ${message}`,
        hint: hint ?? `See "ichor doc ${definition.name}".`,
        position: invocation.step.positionOf(path),
      };
      refusedParams.set(problem, found);
      return problem;
    }),
  );
}

export async function resolveParams(invocation: Invocation, definition: Definition): Promise<unknown> {
  return parseParams(invocation, definition, await renderParams(invocation, definition));
}
