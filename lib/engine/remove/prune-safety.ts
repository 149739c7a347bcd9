import type { Step } from '../../playbook/types.ts';
import type { Definition } from '../../sdk/task.ts';
import type { OutlineStep } from '../model/outline.ts';
import type { Invocation } from '../model/run.ts';
import { isKnown } from '../outline/known-tasks.ts';

/** Whether later tasks may take their hosts, loops or names from what this step does. */
function informs(step: Step, definition: Definition | undefined): boolean {
  if (step.kind === 'meta') return step.action === 'refresh_inventory';
  if (step.kind !== 'task' || definition?.kind !== 'action' || definition.name === 'prune') return false;
  return definition.defines !== undefined || step.register !== undefined;
}

/**
 * A step that has not run for all its hosts, and without which it cannot be said what the playbook wants of these
 * kinds: an include that loops or has a templated name, or an action such as `add_host` or `set_fact` ahead of one.
 */
export async function undecidedStep(prune: Invocation, kinds: ReadonlySet<Definition>): Promise<Step | undefined> {
  const { passedOver, failedHosts, options, outline } = prune.run;
  const tasks = outline.plays.flatMap((play) => play.tasks).filter(({ rescuing }) => !rescuing);
  const definitions = new Map<Step, Definition>();
  for (const step of [...tasks.map((framed) => framed.step), ...passedOver]) {
    if (step.kind === 'task') definitions.set(step, await options.catalog.load(step.module));
  }
  const makes = (step: Step): boolean => [...kinds].some((kind) => kind === definitions.get(step));
  const lastMaker = tasks.findLastIndex(({ step, opaque }) => opaque || makes(step));

  // The outline lacks what an include with a templated name holds, and that may be the prune itself.
  const own = tasks.findIndex(({ step }) => step === prune.step);
  const here = own >= 0 ? own : tasks.findIndex(({ opaque, frame }) => opaque && frame.play === prune.frame.play);
  // Destroy takes what comes later in any case.
  const isAhead = (index: number): boolean => index > here && !options.destroy;
  const hasNotRun = ({ step, includes }: OutlineStep, index: number): boolean =>
    failedHosts.size > 0 ||
    isAhead(index) ||
    [step, ...includes.map((by) => by.step)].some((one) => passedOver.has(one));
  const matters = (framed: OutlineStep, index: number): boolean =>
    framed.opaque ||
    (makes(framed.step) ? !isKnown(framed) : index < lastMaker && informs(framed.step, definitions.get(framed.step)));

  const outlined = new Set<Step>(tasks.map(({ step }) => step));
  return (
    tasks.find((framed, index) => hasNotRun(framed, index) && matters(framed, index))?.step ??
    [...passedOver].find(
      (step) => !outlined.has(step) && (step.kind === 'include' || makes(step) || informs(step, definitions.get(step))),
    )
  );
}
