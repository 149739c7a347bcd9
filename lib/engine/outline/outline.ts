import { basename } from 'node:path';
import type { Problem } from '../../common/errors.ts';
import { someLeaf } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { cycleProblem } from '../../playbook/loading.ts';
import type { IncludeStep, Play, Playbook, Role, Step } from '../../playbook/types.ts';
import { enter, type Frame, playFrame, type Site, withKeywords, withParams } from '../model/frame.ts';

/** Includes that fan out are followed no further than this. The run checks the rest when it reaches them. */
const MAX_STEPS = 20_000;

export interface OutlineSite extends Site {
  /** The includes that lead here, outermost first. */
  includes: Site<IncludeStep>[];
  /** It is in a rescue or a handler, or a rescue would catch its failure. */
  contingent: boolean;
  /** It is in a rescue. */
  rescuing: boolean;
  /** For an include: what it holds is not known before the run. */
  opaque?: boolean;
}

export interface PlayOutline {
  play: Play;
  sites: OutlineSite[];
  handlers: OutlineSite[];
  /** Every step, blocks among them. */
  steps: Set<Step>;
  /** Those that includes expose to the rest of the play. */
  exposed: Role[];
}

/** All of a playbook that can be seen before the run: unlike the engine's sites, also what fixed includes hold. */
export interface Outline {
  plays: PlayOutline[];
  problems: Problem[];
}

interface Place {
  frame: Frame;
  includes: Site<IncludeStep>[];
  /** The source of each of those includes. */
  sources: string[];
  contingent: boolean;
  rescuing: boolean;
  into: OutlineSite[];
}

/** Whether the parameters of some task name a file. */
export function mentions(sites: readonly Site[], file: string): boolean {
  const names = (leaf: unknown): boolean => typeof leaf === 'string' && leaf.includes(basename(file));
  return sites.some(({ step }) => step.kind === 'task' && someLeaf(step.args, names));
}

function outlinePlay(play: Play, problems: Problem[]): PlayOutline {
  const outline: PlayOutline = { play, sites: [], handlers: [], steps: new Set(), exposed: [] };
  const top: Place = {
    frame: playFrame(play),
    includes: [],
    sources: [],
    contingent: false,
    rescuing: false,
    into: outline.sites,
  };
  const amongHandlers: Place = { ...top, contingent: true, into: outline.handlers };

  function follow(site: OutlineSite & Site<IncludeStep>, place: Place): void {
    const { step, frame } = site;
    site.opaque = Object.values(step.target).some(isTemplate) || outline.steps.size > MAX_STEPS;
    if (site.opaque) return;
    const { source, block, handlers, roles, problems: found } = step.inspect(step.target);
    if (source === undefined) {
      // A file that is missing does no harm if the include is passed over, or if an earlier task writes it.
      site.opaque = frame.when.length > 0 || step.loop !== undefined || mentions(outline.sites, step.target.name);
      if (!site.opaque) problems.push(...found);
      return;
    }
    const start = place.sources.indexOf(source);
    if (start >= 0) {
      const entry = place.includes[start]?.frame;
      const loops = [...place.includes.slice(start + 1), site].some((each) => each.step.loop);
      const endless = frame.when.length === entry?.when.length && !loops && !place.contingent;
      if (endless) problems.push(cycleProblem([...place.sources.slice(start), source], play.directory, step.position));
      return;
    }
    problems.push(...found);
    outline.exposed.push(...roles);
    const tags = frame.tags.slice(0, frame.tags.length - (step.keywords.tags?.length ?? 0));
    const inner = withKeywords(withParams({ ...frame, tags }, step.keywords.vars ?? {}, true), step.apply);
    const [includes, sources] = [place.includes.concat(site), place.sources.concat(source)];
    walk([block], { ...place, frame: inner, includes, sources });
    walk(handlers, { ...amongHandlers, includes, sources });
  }

  function walk(steps: readonly Step[], place: Place): void {
    for (const step of steps) {
      outline.steps.add(step);
      const frame = enter(place.frame, step);
      if (step.kind === 'block') {
        walk(step.steps, { ...place, frame, contingent: place.contingent || step.rescue.length > 0 });
        walk(step.rescue, { ...place, frame, contingent: true, rescuing: true });
        walk(step.always, { ...place, frame });
        continue;
      }
      const site = { step, frame, includes: place.includes, contingent: place.contingent, rescuing: place.rescuing };
      place.into.push(site);
      if (step.kind === 'include') follow(Object.assign(site, { step }), place);
    }
  }

  walk([...play.preTasks, ...play.tasks, ...play.postTasks], top);
  walk(play.handlers, amongHandlers);
  return outline;
}

export function outlineOf(playbook: Playbook): Outline {
  const problems = [...playbook.problems];
  return { plays: playbook.plays.map((play) => outlinePlay(play, problems)), problems };
}

export function allSites({ plays }: Outline): OutlineSite[] {
  return plays.flatMap(({ sites, handlers }) => [...sites, ...handlers]);
}
