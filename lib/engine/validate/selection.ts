import { type Problem, problemsOf } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { asList } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { positionIn } from '../../playbook/positions.ts';
import { moduleOf, playSteps } from '../model/frame.ts';
import type { Outline } from '../model/outline.ts';
import { allSteps } from '../outline/outline.ts';
import { isStartTask, limitedHosts, strangersIn, tagsSelect } from '../outline/selection.ts';
import { addsHosts } from './defined.ts';
import type { Preview } from './preview.ts';
import type { Definitions, Subject } from './subject.ts';

const SPECIAL_TAGS = ['all', 'always', 'never', 'tagged', 'untagged'];

/** None if `--limit` itself is wrong, which is reported apart. */
export function hostsWithinLimit({ inventory, selection }: Subject, hosts: string[]): string[] {
  try {
    const limit = limitedHosts(inventory, selection.limit);
    return limit ? hosts.filter((host) => limit.has(host)) : hosts;
  } catch {
    return [];
  }
}

function tagProblems({ selection }: Subject, outline: Outline): Problem[] {
  const tasks = allSteps(outline);
  if (tasks.some((framed) => framed.opaque && tagsSelect(selection, framed))) return [];
  const written = new Set([
    ...tasks.flatMap(({ frame }) => frame.tags),
    ...tasks.flatMap(({ step }) => (step.kind === 'include' ? (step.apply.tags ?? []) : [])),
  ]);
  const offered = new Set([...written, ...tasks.map(({ step }) => moduleOf(step))]);
  const known = new Set([...offered, ...SPECIAL_TAGS]);
  const listed = offered.size > 0 ? `The tags are: ${[...offered].sort().join(', ')}.` : 'The playbook has no tasks.';
  const unknown = (flag: string, tags: string[]): Problem[] =>
    tags
      .filter((tag) => !known.has(tag))
      .map((tag) => ({ message: `${flag} ${tag} matches no task`, hint: didYouMean(tag, known) ?? listed }));
  return [...unknown('--tags', selection.tags), ...unknown('--skip-tags', selection.skipTags)];
}

function startProblems({ selection: { startAtTask } }: Subject, { plays }: Outline): Problem[] {
  // The run passes over includes until it has started, so a task inside one cannot be the start.
  const tasks = plays.flatMap(({ play }) => playSteps(play, false));
  if (startAtTask === undefined || tasks.some((framed) => isStartTask(startAtTask, framed))) return [];
  const names = tasks.flatMap(({ step }) => step.name ?? []);
  const hint = didYouMean(startAtTask, names) ?? '--list-tasks shows the names.';
  return [{ message: `--start-at-task "${startAtTask}" matches no task`, hint }];
}

function limitProblems(subject: Subject, outline: Outline, definitions: Definitions, preview: Preview): Problem[] {
  const { inventory, selection } = subject;
  const { limit } = selection;
  const chosen = limitedHosts(inventory, limit);
  const grows = allSteps(outline).some((framed) => addsHosts(framed, definitions));
  if (limit === undefined || !chosen || grows) return [];
  const otherwise = '"ichor inventory --graph" shows the hosts and groups.';
  const strangers = strangersIn(inventory, limit.startsWith('@') ? '' : limit).map(({ term, hint = otherwise }) => ({
    message: `--limit ${term} matches no host or group`,
    hint,
  }));
  if (strangers.length > 0) return strangers;
  if (chosen.size === 0) return [{ message: `--limit "${limit}" matches no host`, hint: otherwise }];
  const reachesAPlay = outline.plays.some(({ play }) => preview.hosts(play)?.some((host) => chosen.has(host)) ?? true);
  if (reachesAPlay || outline.problems.length > 0) return [];
  return [{ message: `--limit ${limit} matches no host of any play`, hint: "--list-hosts shows each play's hosts." }];
}

function patternProblems({ inventory }: Subject, { plays }: Outline): Problem[] {
  return plays.flatMap(({ play }) => {
    try {
      for (const pattern of asList(play.hosts)) if (!isTemplate(pattern)) inventory.match(String(pattern));
      return [];
    } catch (error) {
      return problemsOf(error).map((problem) => ({ ...problem, position: positionIn(play.written, 'hosts') }));
    }
  });
}

/** Tags, limits and starting points that match nothing. A slip in one would run more or less than was meant. */
export function selectionProblems(
  subject: Subject,
  outline: Outline,
  definitions: Definitions,
  preview: Preview,
): Problem[] {
  const problems = patternProblems(subject, outline);
  // What could not be loaded may hold the very tag or task.
  if (outline.plays.length > 0) problems.push(...tagProblems(subject, outline), ...startProblems(subject, outline));
  try {
    return [...problems, ...limitProblems(subject, outline, definitions, preview)];
  } catch (error) {
    return [...problems, ...problemsOf(error)];
  }
}
