import { search } from 'jmespath';
import { messageOf } from '../../common/errors.ts';
import { containsUnknown, UNKNOWN } from '../../common/values.ts';
import { fromData, toData } from '../data.ts';
import type { Builtins } from '../python/builtin.ts';
import { builtin } from '../python/builtin.ts';
import { asString } from '../python/coerce.ts';
import { abbreviate, fail } from '../python/errors.ts';
import type { Value } from '../python/values.ts';

function query(value: Value, expression: Value): Value {
  const data = toData(value);
  if (containsUnknown(data)) return UNKNOWN;
  try {
    return fromData(search(data, asString(expression)));
  } catch (error) {
    return fail(`${abbreviate(asString(expression))}: ${messageOf(error)}`);
  }
}

export const QUERY_FILTERS: Builtins = { json_query: builtin('data expr', query) };
