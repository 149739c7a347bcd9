import type { Problem } from '../../common/errors.ts';
import { isTemplate } from '../../playbook/entry.ts';
import type { Definition } from '../../sdk/task.ts';
import type { FramedStep } from '../model/frame.ts';
import type { Outline, OutlineStep } from '../model/outline.ts';
import { isStartTask, tagsSelect } from '../outline/selection.ts';
import { changesAnyVariable } from './defined.ts';
import type { Preview } from './preview.ts';
import { hostsWithinLimit } from './selection.ts';
import { type Definitions, problemKey, type Subject } from './subject.ts';
import { TaskCheck } from './task-check.ts';

/** Tasks that take any value. Rendering them for every host would double the run's work and find nothing. */
const LENIENT = ['debug', 'assert', 'fail', 'set_fact'];

/** Whether the run would reach the step and stop if it failed, `when` aside. */
function isInEarnest({ selection }: Subject, framed: OutlineStep): boolean {
  if (framed.contingent || framed.frame.keywords.ignoreErrors || framed.frame.keywords.noLog) return false;
  return (
    tagsSelect(selection, framed) && framed.includes.every((each) => !each.step.loop && tagsSelect(selection, each))
  );
}

function hostsToCheck({ frame }: FramedStep, definition: Definition, hosts: string[]): string[] {
  const once = definition.kind === 'action' && definition.once;
  return once || LENIENT.includes(definition.name) || frame.keywords.runOnce ? hosts.slice(0, 1) : hosts;
}

/** Checks the parameters that can be rendered from the inventory alone, for the hosts that are sure to run them. */
export function perHostProblems(
  subject: Subject,
  outline: Outline,
  definitions: Definitions,
  preview: Preview,
  reported: readonly Problem[],
): Problem[] {
  const known = new Set(reported.map(problemKey));
  const problems: Problem[] = [];
  const { startAtTask } = subject.selection;
  let started = startAtTask === undefined;
  for (const { play, tasks, handlers } of outline.plays) {
    if (handlers.some((framed) => changesAnyVariable(framed, definitions))) break;
    // A vars file with a templated name has not been searched for lookups.
    let hosts = play.varsFiles.flat().some(isTemplate) ? [] : hostsWithinLimit(subject, preview.hosts(play) ?? []);
    for (const framed of tasks) {
      const { step, frame } = framed;
      started ||= isStartTask(startAtTask ?? '', framed);
      if (changesAnyVariable(framed, definitions)) return [...problems, ...preview.problems];
      if (step.kind === 'meta' && step.action.startsWith('end_')) hosts = [];
      const definition = step.kind === 'task' ? definitions.get(step.module) : undefined;
      if (step.kind !== 'task' || !definition || !started || !isInEarnest(subject, framed)) continue;
      const task = new TaskCheck(preview, { step, frame }, definition);
      if (!task.variesByHost) continue;
      for (const host of hostsToCheck(framed, definition, hosts)) task.check(host);
      problems.push(...task.problems(known));
    }
  }
  return [...problems, ...preview.problems];
}
