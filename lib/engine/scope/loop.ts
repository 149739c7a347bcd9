import { IchorError } from '../../common/errors.ts';
import { asList, containsUnknown, isUnknown, type Vars } from '../../common/values.ts';
import type { IncludeStep, Loop, TaskStep } from '../../playbook/types.ts';
import { loopPosition, plain } from '../../template/index.ts';
import { withParams } from '../model/frame.ts';
import { type Call, Deferral, flagSetting, withScope } from './evaluate.ts';

type Looping = TaskStep | IncludeStep;

export interface ItemCall<Kind extends Looping = TaskStep> extends Call<Kind> {
  /** The loop's variables, which also go into the item's result. Absent without a loop. */
  loopVars?: Vars;
}

async function itemsOf(call: Call<Looping>, { items, lookup }: Loop): Promise<unknown> {
  if (lookup === 'first_found') {
    // It passes over a name that needs an undefined variable, so it must render each itself.
    const lazy = { ...call, frame: withParams(call.frame, { _terms: items }, true) };
    return withScope(lazy, (scope) => scope.evaluate("query('first_found', _terms)"));
  }
  const rendered = await withScope(call, (scope) => scope.render(items, true));
  if (lookup === undefined || isUnknown(rendered)) return rendered;
  if (lookup === 'items') return asList(rendered).flat();
  if (containsUnknown(rendered)) throw new Deferral(`with_${lookup} is not known yet`);
  const terms = asList(rendered);
  const inner = { ...call, frame: withParams(call.frame, { _lookup: lookup, _terms: terms }) };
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

/** One call for each item of the step's loop, or the call itself if it has none. */
export async function expandLoop<Kind extends Looping>(call: Call<Kind>): Promise<ItemCall<Kind>[]> {
  const { loop } = call.step;
  if (!loop) return [call];
  const items = await itemsOf(call, loop);
  if (isUnknown(items)) throw new Deferral('the loop is not known yet');
  if (!Array.isArray(items)) {
    throw new IchorError(`loop needs a list, not ${JSON.stringify(plain(items))?.slice(0, 80)}`, {
      hint: 'Write loop: "{{ a_list }}", and use dict2items for a mapping.',
    });
  }
  const extended = await flagSetting(call, 'extended', loop.extended);
  const withAll = (await flagSetting(call, 'extended_allitems', loop.extendedAllItems)) ?? true;
  return items.map((item, index) => {
    const loopVars: Vars = { [loop.variable]: item, ansible_loop_var: loop.variable };
    if (loop.indexVariable)
      Object.assign(loopVars, { [loop.indexVariable]: index, ansible_index_var: loop.indexVariable });
    if (extended) loopVars.ansible_loop = extendedVars(items, index, withAll);
    return { ...call, frame: withParams(call.frame, loopVars), loopVars };
  });
}
