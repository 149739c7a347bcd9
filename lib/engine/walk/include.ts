import { IchorError } from '../../common/errors.ts';
import type { Included, IncludeStep, Target } from '../../playbook/types.ts';
import { type Frame, type HostFrame, withKeywords, withParams } from '../model/frame.ts';
import { outcomeOfError, writtenIdentity } from '../model/invocation.ts';
import type { Invocation, Run } from '../model/run.ts';
import { planDeferred } from '../reconcile/saved-plan.ts';
import { flagSetting, holds, setting } from '../scope/evaluate.ts';
import { expandLoop, type ItemInvocation } from '../scope/loop.ts';
import { reportOutcome } from '../task/report.ts';

const MAX_DEPTH = 64;

export interface Inclusion {
  included: Included;
  hostFrames: HostFrame[];
}

/** What the included steps inherit: the include's variables and `no_log`, but none of its other keywords. */
function innerFrame(item: ItemInvocation<IncludeStep>): Frame {
  const { run, step, frame } = item;
  const { plan } = run.options;
  const own = step.keywords;
  const around = frame.around ?? frame;
  const outer: Frame = {
    ...frame,
    keywords: { ...around.keywords, noLog: frame.keywords.noLog },
    when: around.when,
    tags: around.tags,
    unforeseen: frame.unforeseen || (plan !== undefined && planDeferred(plan, writtenIdentity(item))),
  };
  // Each include adds a layer, even an empty one, so their number bounds the depth.
  if (outer.params.length > MAX_DEPTH * 3) {
    throw new IchorError('includes are nested too deeply', {
      hint: 'A file that includes itself needs a when that ends it.',
    });
  }
  return withKeywords(withParams(outer, own.vars ?? {}, true), step.apply);
}

async function targetOf(item: ItemInvocation<IncludeStep>): Promise<Target> {
  const rendered: Record<string, string> = {};
  for (const [key, written] of Object.entries(item.step.target)) {
    const value = await setting(item, 'the name to include', written);
    if (value !== undefined) rendered[key] = String(value);
  }
  return { name: '', ...rendered };
}

/** Works out what each host includes. Hosts that include the same thing at the same point go through it together. */
export async function resolveIncludes(
  run: Run,
  step: IncludeStep,
  hostFrames: readonly HostFrame[],
): Promise<{ inclusions: Inclusion[]; failed: HostFrame[] }> {
  const byItem: Map<Included, Inclusion>[] = [];
  const failed: HostFrame[] = [];
  const [first] = hostFrames;
  const once =
    first && (await flagSetting({ run, step, ...first, purpose: 'apply' }, 'run_once', first.frame.keywords.runOnce));
  for (const hostFrame of once ? [first] : hostFrames) {
    const invocation: Invocation<IncludeStep> = { run, step, ...hostFrame, purpose: 'apply' };
    try {
      const items = await expandLoop(invocation).catch(async (error: unknown) => {
        if (await holds(invocation, invocation.frame.when).catch(() => true)) throw error;
        return [];
      });
      for (const [index, item] of items.entries()) {
        if (!(await holds(item, item.frame.when))) continue;
        const included = step.load(await targetOf(item));
        const groups = byItem[index] ?? new Map<Included, Inclusion>();
        const inclusion = groups.get(included) ?? { included, hostFrames: [] };
        inclusion.hostFrames.push({ host: hostFrame.host, frame: innerFrame(item) });
        byItem[index] = groups.set(included, inclusion);
      }
    } catch (error) {
      const outcome = outcomeOfError(invocation, error);
      await reportOutcome(invocation, outcome);
      run.passedOver.add(step);
      if (outcome.status === 'failed') failed.push(hostFrame);
    }
  }
  if (byItem.length === 0 && hostFrames.some(({ frame }) => frame.when.length > 0)) run.passedOver.add(step);
  return { inclusions: byItem.flatMap((groups) => [...groups.values()]), failed };
}
