import { isDeepStrictEqual } from 'node:util';
import { isUnknown } from '../common/values.ts';
import type { Change, Risk } from './change.ts';

/** A change to a resource, or with the risk `fixed` a difference that cannot be changed in place. */
export type Difference = Omit<Change, 'resource' | 'risk'> & { risk: Risk | 'fixed' };

/** A field that is not declared is not compared. */
export function compare(field: string, from: unknown, to: unknown, risk: Difference['risk'] = 'safe'): Difference[] {
  if (to === undefined || isDeepStrictEqual(from, to) || (risk === 'fixed' && isUnknown(to))) return [];
  return [{ action: 'update', field, from, to, risk }];
}

/** For a list whose order means nothing. */
export function compareSets(field: string, from: readonly unknown[], to: unknown): Difference[] {
  return Array.isArray(to) && isDeepStrictEqual(new Set(from), new Set(to)) ? [] : compare(field, from, to);
}
