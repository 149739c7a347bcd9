import { type Problem, problemsOf } from '../../common/errors.ts';
import type { Definition } from '../../sdk/task.ts';
import type { Outline } from '../model/outline.ts';
import { allSteps, outlineOf } from '../outline/outline.ts';
import { handlerProblems } from './handlers.ts';
import { writtenParamProblems } from './params.ts';
import { perHostProblems } from './per-host.ts';
import { Preview } from './preview.ts';
import { roleArgumentProblems } from './role-arguments.ts';
import { selectionProblems } from './selection.ts';
import { settledPlays } from './settled.ts';
import { problemKey, type Subject } from './subject.ts';
import { syntaxProblems } from './syntax.ts';
import { writtenVariables } from './written-variables.ts';

async function loadDefinitions(
  { catalog }: Subject,
  outline: Outline,
  problems: Problem[],
): Promise<Map<string, Definition>> {
  const definitions = new Map<string, Definition>();
  const steps = allSteps(outline).map(({ step }) => step);
  const firstUses = new Map(steps.toReversed().flatMap((step) => (step.kind === 'task' ? [[step.module, step]] : [])));
  await Promise.all(
    [...firstUses].map(async ([name, { position }]) => {
      try {
        definitions.set(name, await catalog.load(name));
      } catch (error) {
        problems.push(...problemsOf(error).map((found) => ({ ...found, position: found.position ?? position })));
      }
    }),
  );
  return definitions;
}

/** Each problem once, by file and line. A file that is imported twice has its mistakes found twice. */
function inReadingOrder(problems: readonly Problem[], playbook: string): Problem[] {
  const files = [...new Set([playbook, ...problems.flatMap(({ position }) => position?.file ?? [])])];
  const rank = ({ position }: Problem): number => (position ? files.indexOf(position.file) : files.length);
  return [...new Map(problems.map((problem) => [problemKey(problem), problem])).values()].sort(
    (a, b) => rank(a) - rank(b) || (a.position?.line ?? 0) - (b.position?.line ?? 0),
  );
}

/** Every mistake that can be found without running anything. It starts no program and opens no connection. */
export async function validatePlaybook(subject: Subject): Promise<Problem[]> {
  const outline = outlineOf(subject.playbook);
  const unloaded: Problem[] = [];
  const definitions = await loadDefinitions(subject, outline, unloaded);
  const variables = writtenVariables(subject, outline);
  const preview = new Preview(subject, outline, definitions, variables);
  const written = writtenParamProblems(outline, definitions);
  const settled = settledPlays(subject, outline, definitions, preview);
  const misfits = roleArgumentProblems(subject, settled, definitions, preview, variables);
  const problems = [
    ...outline.problems,
    ...unloaded,
    ...variables.problems,
    ...syntaxProblems(outline, definitions, variables),
    ...handlerProblems(outline),
    ...written,
    // A wrong variable would be reported again by each task that it reaches.
    ...(misfits.length > 0 ? misfits : perHostProblems(settled, definitions, preview, written)),
    ...selectionProblems(subject, outline, definitions, preview),
  ];
  return inReadingOrder(problems, subject.playbook.file);
}
