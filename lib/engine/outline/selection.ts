import { readFileSync } from 'node:fs';
import { IchorError, messageOf } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { patternTerms } from '../../inventory/patterns.ts';
import type { Inventory } from '../../inventory/types.ts';
import type { Play } from '../../playbook/types.ts';
import { type FramedStep, inPlayOrder, moduleOf } from '../model/frame.ts';
import type { Selection } from '../model/options.ts';
import type { Run } from '../model/run.ts';

/** Ansible's rules for tags, with each task's own name as one more tag. */
export function tagsSelect({ tags: only, skipTags: skipped }: Selection, { step, frame }: FramedStep): boolean {
  const written = step.kind === 'meta' && frame.tags.length === 0 ? ['always'] : frame.tags;
  const never = written.includes('never');
  const matches = (tag: string): boolean => {
    if (written.includes(tag)) return true;
    if (never) return false;
    if (tag === 'tagged' || tag === 'untagged') return written.length > 0 === (tag === 'tagged');
    return tag === 'all' || tag === moduleOf(step);
  };
  const always = written.includes('always');
  if (skipped.some((tag) => matches(tag) && !(tag === 'all' && always))) return false;
  return always || (only.length === 0 ? !never : only.some(matches));
}

/** Whether `--start-at-task` names this step. It may hold `*`. */
export function isStartTask(pattern: string, { step, frame }: FramedStep): boolean {
  const escaped = pattern.replace(/[.+^${}()|[\]\\?]/g, '\\$&').replaceAll('*', '.*');
  const name = step.name ?? moduleOf(step);
  const role = frame.roles.at(-1);
  return [name, ...(role ? [`${role.name} : ${name}`] : [])].some((text) => new RegExp(`^${escaped}$`).test(text));
}

/** The hosts that `--limit` lets through, or undefined without one. `@FILE` lists them in a file. */
export function limitedHosts(inventory: Inventory, limit: string | undefined): Set<string> | undefined {
  if (limit === undefined) return undefined;
  if (!limit.startsWith('@')) return new Set(inventory.match(limit));
  try {
    const lines = readFileSync(limit.slice(1), 'utf8').split(/\s+/).filter(Boolean);
    return new Set(lines.flatMap((line) => inventory.match(line)));
  } catch (cause) {
    throw new IchorError(`--limit ${limit}: ${messageOf(cause)}`, { hint: 'Give a file with one host a line.' });
  }
}

/** The terms of a pattern that name no group and match no host, each with a suggestion if there is one. */
export function strangersIn(inventory: Inventory, pattern: string): { term: string; hint?: string }[] {
  const groups = Object.keys(inventory.groups());
  return patternTerms(pattern)
    .map((term) => term.replace(/^[!&]/, ''))
    .filter((term) => !groups.includes(term) && inventory.match(term).length === 0)
    .map((term) => ({ term, hint: didYouMean(term, [...groups, ...inventory.match('all'), 'localhost']) }));
}

export function isNarrowed({ tags, skipTags, limit, startAtTask }: Selection): boolean {
  return tags.length > 0 || skipTags.length > 0 || limit !== undefined || startAtTask !== undefined;
}

export function isSelected(run: Run, framed: FramedStep): boolean {
  return run.started && tagsSelect(run.options.selection, framed);
}

/** The play's hosts, and those of them that `--limit` lets through: in the play's order, and as listed. */
export function hostsOf(
  { variables, options }: Run,
  play: Play,
): { all: string[]; limited: string[]; asListed: string[] } {
  const matched = variables.matchedHosts(play);
  const limit = limitedHosts(options.inventory, options.selection.limit);
  const asListed = limit ? matched.filter((host) => limit.has(host)) : matched;
  return { all: inPlayOrder(play, matched), limited: inPlayOrder(play, asListed), asListed };
}
