import { isDeepStrictEqual } from 'node:util';
import { type Change, isUnknown, type Risk } from '../../../lib/sdk/index.ts';
import type { Reference } from './references.ts';

/** A change, or with the risk `fixed` a difference that OpenStack cannot change in place. */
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

export const namesOf = (references: readonly Reference[] | undefined): Reference['name'][] | undefined =>
  references?.map(({ name }) => name);

export const idsOf = (references: readonly Reference[]): Reference['id'][] => references.map(({ id }) => id);

/** Those of `these` that are not among `those`. */
export function without(these: readonly Reference[], those: readonly Reference[]): Reference[] {
  return these.filter(({ id }) => !idsOf(those).includes(id));
}

/** Compares by id, and shows names. */
export function compareReference(
  field: string,
  from: Reference | undefined,
  to: Reference | null | undefined,
  risk: Difference['risk'],
): Difference[] {
  if (to === undefined || from?.id === to?.id || (risk === 'fixed' && isUnknown(to?.id))) return [];
  const shown = from?.name === to?.name ? 'id' : 'name';
  return [{ action: 'update', field, from: from?.[shown], to: to?.[shown], risk }];
}

/** A change for each that is to be attached, and one with this risk for each that is to be detached. */
export function compareAttached(
  noun: string,
  from: readonly Reference[],
  to: readonly Reference[] | undefined,
  detaching: Pick<Difference, 'risk' | 'machine'>,
): Difference[] {
  if (!to) return [];
  const [missing, extra] = [without(to, from), without(from, to)];
  return [
    ...(missing.length > 0 ? [{ action: 'create', field: noun, to: namesOf(missing), risk: 'safe' } as const] : []),
    ...(extra.length > 0 ? [{ action: 'delete', field: noun, from: namesOf(extra), ...detaching } as const] : []),
  ];
}
