import { basename } from 'node:path';
import type { Problem } from '../../common/errors.ts';
import { someLeaf } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { cycleProblem } from '../../playbook/loading.ts';
import type { IncludeStep, Playbook, Step } from '../../playbook/types.ts';
import { enter, type Frame, type FramedStep, playFrame, withKeywords, withParams } from '../model/frame.ts';
import type { Outline, OutlineStep, PlayOutline } from '../model/outline.ts';

/** Includes that fan out are followed no further than this. The run checks the rest when it reaches them. */
const MAX_STEPS = 20_000;

interface Place {
  frame: Frame;
  includes: FramedStep<IncludeStep>[];
  /** The source of each of those includes. */
  sources: string[];
  contingent: boolean;
  rescuing: boolean;
  into: OutlineStep[];
}

/** Whether the parameters of some task name a file. */
export function mentions(tasks: readonly FramedStep[], file: string): boolean {
  const names = (leaf: unknown): boolean => typeof leaf === 'string' && leaf.includes(basename(file));
  return tasks.some(({ step }) => step.kind === 'task' && someLeaf(step.args, names));
}

/** Outlines steps of a play, starting in this frame. */
function outlineSteps(
  roots: readonly Step[],
  handlers: readonly Step[],
  outer: Frame,
  problems: Problem[],
): PlayOutline {
  const { play } = outer;
  const outline: PlayOutline = { play, tasks: [], handlers: [], steps: new Set(), exposed: [] };
  const top: Place = {
    frame: outer,
    includes: [],
    sources: [],
    contingent: false,
    rescuing: false,
    into: outline.tasks,
  };
  const amongHandlers: Place = { ...top, contingent: true, into: outline.handlers };

  function follow(framed: OutlineStep & FramedStep<IncludeStep>, place: Place): void {
    const { step, frame } = framed;
    framed.opaque = Object.values(step.target).some(isTemplate) || outline.steps.size > MAX_STEPS;
    if (framed.opaque) return;
    const { source, block, handlers, roles, problems: found } = step.inspect(step.target);
    if (source === undefined) {
      // A file that is missing does no harm if the include is passed over, or if an earlier task writes it.
      framed.opaque = frame.when.length > 0 || step.loop !== undefined || mentions(outline.tasks, step.target.name);
      if (!framed.opaque) problems.push(...found);
      return;
    }
    const start = place.sources.indexOf(source);
    if (start >= 0) {
      const entry = place.includes[start]?.frame;
      const loops = [...place.includes.slice(start + 1), framed].some((each) => each.step.loop);
      const endless = frame.when.length === entry?.when.length && !loops && !place.contingent;
      if (endless) problems.push(cycleProblem([...place.sources.slice(start), source], play.directory, step.position));
      return;
    }
    problems.push(...found);
    outline.exposed.push(...roles);
    const tags = frame.tags.slice(0, frame.tags.length - (step.keywords.tags?.length ?? 0));
    const inner = withKeywords(withParams({ ...frame, tags }, step.keywords.vars ?? {}, true), step.apply);
    const [includes, sources] = [place.includes.concat(framed), place.sources.concat(source)];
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
      const framed = { step, frame, includes: place.includes, contingent: place.contingent, rescuing: place.rescuing };
      place.into.push(framed);
      if (step.kind === 'include') follow(Object.assign(framed, { step }), place);
    }
  }

  walk(roots, top);
  walk(handlers, amongHandlers);
  return outline;
}

const outlines = new WeakMap<Playbook, Outline>();

/** Validation and the run read the same one. */
export function outlineOf(playbook: Playbook): Outline {
  const known = outlines.get(playbook);
  if (known) return known;
  const problems = [...playbook.problems];
  const plays = playbook.plays.map((play) =>
    outlineSteps([...play.preTasks, ...play.tasks, ...play.postTasks], play.handlers, playFrame(play), problems),
  );
  outlines.set(playbook, { plays, problems });
  return { plays, problems };
}

/** What an include holds, as far as can be told without running it. It may itself be outside the outline. */
export function stepsWithin({ step, frame }: FramedStep<IncludeStep>): OutlineStep[] {
  return outlineSteps([step], [], frame.around ?? frame, []).tasks.slice(1);
}

export function allSteps({ plays }: Outline): OutlineStep[] {
  return plays.flatMap(({ tasks, handlers }) => [...tasks, ...handlers]);
}
