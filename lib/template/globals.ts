import { range } from './filters/lists.ts';
import type { Runtime } from './frame.ts';
import { lookupFunction } from './lookups.ts';
import { type Builtins, builtin, find } from './python/builtin.ts';
import { asDict, asInteger, asString, truthy } from './python/coerce.ts';
import { dictFrom } from './python/collection-methods.ts';
import { str } from './python/text.ts';
import { Moment } from './python/time.ts';
import { Callable, Dict, Instance, Undefined, type Value } from './python/values.ts';
import { OMIT } from './types.ts';

const FUNCTIONS: Builtins = {
  range: builtin('start stop? step?', (start, stop = null, step = 1) =>
    stop === null ? range(0, asInteger(start), 1) : range(asInteger(start), asInteger(stop), asInteger(step)),
  ),
  dict: builtin('_source? **~named', (source = [], named) => dictFrom(source).update(asDict(named))),
  namespace: builtin(
    '_source? **~named',
    (source = [], named) => new Instance('namespace', dictFrom(source).update(asDict(named))),
  ),
  now: builtin('utc? fmt?', (utc = false, format = null) => {
    const moment = Moment.at(Date.now(), truthy(utc));
    return format === null ? moment : moment.format(asString(format));
  }),
  undef: builtin('hint?', (hint = 'a mandatory variable has not been set') => new Undefined(str(hint))),
  joiner: builtin('sep?', (separator = ', ') => {
    let calls = 0;
    return new Callable(() => (calls++ === 0 ? '' : separator));
  }),
};

/** What a name means where no variable has it. */
export function globalValue(name: string, runtime: Runtime): Value | undefined {
  if (name === 'omit') return OMIT;
  if (name === 'vars') return Dict.lazy({ keys: () => runtime.variableNames(), get: (key) => runtime.variable(key) });
  if (name === 'lookup' || name === 'query' || name === 'q')
    return new Callable(lookupFunction(runtime, name !== 'lookup'));
  const known = find(FUNCTIONS, name);
  return known && new Callable(known);
}
