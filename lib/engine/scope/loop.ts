import { IchorError } from '../../common/errors.ts';
import { asList, containsUnknown, isUnknown, type Vars } from '../../common/values.ts';
import type { IncludeStep, Loop, TaskStep } from '../../playbook/types.ts';
import { loopPosition, plain } from '../../template/index.ts';
import { withParams } from '../model/frame.ts';
import { Deferral } from '../model/invocation.ts';
import type { Invocation } from '../model/run.ts';
import { flagSetting, withScope } from './evaluate.ts';

type Looping = TaskStep | IncludeStep;

export interface ItemInvocation<Kind extends Looping = TaskStep> extends Invocation<Kind> {
  /** The loop's variables, which also go into the item's result. Absent without a loop. */
  loopVars?: Vars;
}

async function itemsOf(invocation: Invocation<Looping>, { items, lookup }: Loop): Promise<unknown> {
  if (lookup === 'first_found') {
    // It passes over a name that needs an undefined variable, so it must render each itself.
    const lazy = { ...invocation, frame: withParams(invocation.frame, { _terms: items }, true) };
    return withScope(lazy, (scope) => scope.evaluate("query('first_found', _terms)"));
  }
  const rendered = await withScope(invocation, (scope) => scope.render(items, true));
  if (lookup === undefined || isUnknown(rendered)) return rendered;
  if (lookup === 'items') return asList(rendered).flat();
  if (containsUnknown(rendered)) throw new Deferral(`with_${lookup} is not known yet`);
  const terms = asList(rendered);
  const inner = { ...invocation, frame: withParams(invocation.frame, { _lookup: lookup, _terms: terms }) };
  const query = `query(_lookup${terms.map((_, index) => `, _terms[${index}]`).join('')})`;
  return withScope(inner, (scope) => scope.evaluate(query, true));
}

function extendedVars(items: unknown[], index: number, withAll: boolean): Vars {
  return {
    ...(withAll && { allitems: items }),
    ...loopPosition(index, items.length),
    ...(index > 0 && { previtem: items[index - 1] }),
    ...(index < items.length - 1 && { nextitem: items[index + 1] }),
  };
}

/** One invocation for each item of the step's loop, or the same one if it has none. */
export async function expandLoop<Kind extends Looping>(invocation: Invocation<Kind>): Promise<ItemInvocation<Kind>[]> {
  const { loop } = invocation.step;
  if (!loop) return [invocation];
  const items = await itemsOf(invocation, loop);
  if (isUnknown(items)) throw new Deferral('the loop is not known yet');
  if (!Array.isArray(items)) {
    throw new IchorError(`loop needs a list, not ${JSON.stringify(plain(items))?.slice(0, 80)}`, {
      hint: 'Write loop: "{{ a_list }}", and use dict2items for a mapping.',
    });
  }
  const extended = await flagSetting(invocation, 'extended', loop.extended);
  const withAll = (await flagSetting(invocation, 'extended_allitems', loop.extendedAllItems)) ?? true;
  return items.map((item, index) => {
    const loopVars: Vars = { [loop.variable]: item, ansible_loop_var: loop.variable };
    if (loop.indexVariable)
      Object.assign(loopVars, { [loop.indexVariable]: index, ansible_index_var: loop.indexVariable });
    if (extended) loopVars.ansible_loop = extendedVars(items, index, withAll);
    return { ...invocation, frame: withParams(invocation.frame, loopVars), loopVars };
  });
}
