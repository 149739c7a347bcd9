import { type Change, type Difference, isUnknown } from '../../../lib/sdk/index.ts';
import type { Reference } from './references.ts';

/** Whether the change to this field has consent. */
export type IsDue = (field: string, action?: Change['action']) => boolean;

export function dueAmong(changes: readonly Change[]): IsDue {
  return (field, action) =>
    changes.some((change) => change.field === field && (action ?? change.action) === change.action);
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
