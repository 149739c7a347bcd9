import { messageOf, type Problem } from '../../common/errors.ts';
import { containsUnknown, isMapping, mapLeaves, UNKNOWN, type Vars } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { positionAlong } from '../../playbook/positions.ts';
import type { TaskStep } from '../../playbook/types.ts';
import type { Definition } from '../../sdk/task.ts';
import { Computed } from '../../template/types.ts';
import type { FramedStep } from '../model/frame.ts';
import type { Outline } from '../model/outline.ts';
import { allSteps } from '../outline/outline.ts';
import type { ParamProblem } from '../scope/param-errors.ts';
import { checkParams, withRealNames } from '../scope/params.ts';
import type { Definitions } from './subject.ts';

function problemsIn(definition: Definition, args: Vars): ParamProblem[] {
  try {
    const checked = checkParams(definition, args);
    return 'problems' in checked ? checked.problems : [];
  } catch (error) {
    return [{ path: [], message: messageOf(error), value: undefined }];
  }
}

function withoutUnknowns(values: Vars): Vars {
  const inner = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(inner);
    return isMapping(value) ? withoutUnknowns(value) : value;
  };
  const known = Object.entries(values).filter(([, value]) => value !== UNKNOWN);
  return Object.fromEntries(known.map(([key, value]) => [key, inner(value)]));
}

/** The problems that remain whether the unknown parameters turn out to be given or omitted. */
export function certainProblems(definition: Definition, args: Vars): ParamProblem[] {
  const problems = problemsIn(definition, args);
  if (problems.length === 0 || !containsUnknown(args)) return problems;
  const without = new Set(problemsIn(definition, withoutUnknowns(args)).map(({ message }) => message));
  return problems.filter(({ message }) => without.has(message));
}

/** A task's parameters with its `module_defaults`, unrendered. Undefined if a template gives their names. */
function writtenParams({ step, frame }: FramedStep<TaskStep>, definition: Definition): Vars | undefined {
  const defaults = frame.moduleDefaults[definition.name] ?? {};
  if (!isMapping(defaults) || typeof step.args === 'string') return undefined;
  const params = { ...withRealNames(definition, defaults), ...withRealNames(definition, step.args) };
  return Object.keys(params).some(isTemplate) ? undefined : params;
}

export function asProblem({ step, frame }: FramedStep<TaskStep>, definition: Definition, found: ParamProblem): Problem {
  const [param, ...rest] = found.path;
  const own = isMapping(step.args) ? Object.keys(step.args) : [];
  const written = own.find((key) => key === param || definition.aliases?.[key] === param);
  const inDefaults =
    written === undefined ? positionAlong(frame.moduleDefaults[definition.name], found.path) : undefined;
  const secret = definition.secretParams?.some((name) => `${found.path.join('.')}.`.startsWith(`${name}.`));
  return {
    message: `${definition.name}: ${secret ? found.message.replace(/, not .*/s, '') : found.message}`,
    hint: found.hint ?? `See "ichor doc ${definition.name}".`,
    position: inDefaults ?? step.positionOf(written === undefined ? [] : [written, ...rest]),
  };
}

/** Checks parameters as they are written, taking each template for a value that is not known. */
export function writtenParamProblems(outline: Outline, definitions: Definitions): Problem[] {
  return allSteps(outline).flatMap(({ step, frame }) => {
    const definition = step.kind === 'task' ? definitions.get(step.module) : undefined;
    if (step.kind !== 'task' || !definition) return [];
    const params = writtenParams({ step, frame }, definition);
    if (!params) return [];
    const args = Object.fromEntries(
      Object.entries(params).map(([name, value]) => [
        name,
        mapLeaves(value, (leaf) => (isTemplate(leaf) || leaf instanceof Computed ? UNKNOWN : leaf)),
      ]),
    );
    for (const param of Object.keys(definition.defaultsFrom ?? {})) args[param] ??= UNKNOWN;
    return certainProblems(definition, args).map((found) => asProblem({ step, frame }, definition, found));
  });
}
