import { isTemplate } from '../../playbook/entry.ts';
import type { Outline, OutlineStep, PlayOutline } from '../model/outline.ts';
import { isStartTask, tagsSelect } from '../outline/selection.ts';
import { changesAnyVariable } from './defined.ts';
import type { Preview } from './preview.ts';
import { hostsWithinLimit } from './selection.ts';
import type { Definitions, Subject } from './subject.ts';

/** The part of a play in which the variables are still as the inventory and the playbook give them. */
export interface SettledPlay {
  outline: PlayOutline;
  hosts: string[];
  /** Up to and with the first step that may change any variable. `hosts` are those that are sure to reach it. */
  steps: { framed: OutlineStep; hosts: string[] }[];
  /** Whether no step of it may change any variable. */
  isWhole: boolean;
}

/** Whether the run would reach the step and stop if it failed, `when` aside. */
function isInEarnest({ selection }: Subject, framed: OutlineStep): boolean {
  if (framed.contingent || framed.frame.keywords.ignoreErrors) return false;
  return (
    tagsSelect(selection, framed) && framed.includes.every((each) => !each.step.loop && tagsSelect(selection, each))
  );
}

/** As much of the playbook as can be checked for each host before the run. */
export function settledPlays(
  subject: Subject,
  { plays }: Outline,
  definitions: Definitions,
  preview: Preview,
): SettledPlay[] {
  const unsettles = (framed: OutlineStep): boolean => changesAnyVariable(framed, definitions);
  const { startAtTask } = subject.selection;
  let started = startAtTask === undefined;
  const settled: SettledPlay[] = [];
  for (const outline of plays) {
    const { play, tasks, handlers } = outline;
    if (handlers.some(unsettles)) break;
    // A vars file with a templated name has not been searched for lookups.
    const hosts = play.varsFiles.flat().some(isTemplate) ? [] : hostsWithinLimit(subject, preview.hosts(play) ?? []);
    const last = tasks.findIndex(unsettles);
    let ended = false;
    const steps = (last < 0 ? tasks : tasks.slice(0, last + 1)).map((framed) => {
      started ||= isStartTask(startAtTask ?? '', framed);
      ended ||= framed.step.kind === 'meta' && framed.step.action.startsWith('end_');
      return { framed, hosts: started && !ended && isInEarnest(subject, framed) ? hosts : [] };
    });
    settled.push({ outline, hosts, steps, isWhole: last < 0 });
    if (last >= 0) break;
  }
  return settled;
}
