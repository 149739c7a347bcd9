import { IchorError } from '../../common/errors.ts';
import type { Included, IncludeStep, Target } from '../../playbook/types.ts';
import { type Frame, withKeywords, withParams } from '../model/frame.ts';
import { planDeferred } from '../reconcile/saved-plan.ts';
import type { Run } from '../run-state.ts';
import { type Call, flagSetting, holds, setting, writtenIdentity } from '../scope/evaluate.ts';
import { expandLoop, type ItemCall } from '../scope/loop.ts';
import { outcomeOfError } from '../task/invoke.ts';
import { reportOutcome } from '../task/report.ts';
import type { Lane } from './step.ts';

const MAX_DEPTH = 64;

export interface Inclusion {
  included: Included;
  lanes: Lane[];
}

/** What the included steps inherit: the include's variables and `no_log`, but none of its other keywords. */
function innerFrame(item: ItemCall<IncludeStep>): Frame {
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

async function targetOf(item: ItemCall<IncludeStep>): Promise<Target> {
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
  lanes: readonly Lane[],
): Promise<{ inclusions: Inclusion[]; failed: Lane[] }> {
  const byItem: Map<Included, Inclusion>[] = [];
  const failed: Lane[] = [];
  const [first] = lanes;
  const once = first && (await flagSetting({ run, step, ...first }, 'run_once', step.keywords.runOnce));
  for (const lane of once ? [first] : lanes) {
    const call: Call<IncludeStep> = { run, step, ...lane };
    try {
      const items = await expandLoop(call).catch(async (error: unknown) => {
        if (await holds(call, call.frame.when).catch(() => true)) throw error;
        return [];
      });
      for (const [index, item] of items.entries()) {
        if (!(await holds(item, item.frame.when))) continue;
        const included = step.load(await targetOf(item));
        const groups = byItem[index] ?? new Map<Included, Inclusion>();
        const inclusion = groups.get(included) ?? { included, lanes: [] };
        inclusion.lanes.push({ host: lane.host, frame: innerFrame(item) });
        byItem[index] = groups.set(included, inclusion);
      }
    } catch (error) {
      const outcome = outcomeOfError(call, error);
      await reportOutcome(call, outcome);
      run.passedOver.add(step);
      if (outcome.status === 'failed') failed.push(lane);
    }
  }
  if (byItem.length === 0 && lanes.some(({ frame }) => frame.when.length > 0)) run.passedOver.add(step);
  return { inclusions: byItem.flatMap((groups) => [...groups.values()]), failed };
}
