import { didYouMean } from '../../common/suggest.ts';
import { IchorError } from '../../sdk/index.ts';

export interface Named {
  id: string;
  name: string;
}

const MOST_LISTED = 12;

/** CloudStack's database compares names without regard to case. */
export function sameName(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

export function goesBy({ id, name }: { id?: string; name: string }, reference: string): boolean {
  return id === reference || sameName(name, reference);
}

/** The one item with this name or id. CloudStack's own filters match parts of names, and names may repeat. */
export function pick<Item extends Named>(kind: string, reference: string, items: readonly Item[]): Item {
  const matches = [...new Map(items.filter((item) => goesBy(item, reference)).map((item) => [item.id, item])).values()];
  if (matches.length > 1) {
    throw new IchorError(`more than one ${kind} is called "${reference}"`, {
      hint: `Give one of their ids instead: ${matches.map(({ id }) => id).join(', ')}.`,
    });
  }
  if (matches[0]) return matches[0];
  throw missing(kind, reference, items);
}

export function missing(kind: string, reference: string, items: readonly { name: string }[]): IchorError {
  const names = [...new Set(items.map(({ name }) => name))];
  const listed = `${names.slice(0, MOST_LISTED).join(', ')}${names.length > MOST_LISTED ? ' and more' : ''}`;
  return new IchorError(`there is no ${kind} "${reference}"`, {
    hint: didYouMean(reference, names) ?? (listed ? `There are: ${listed}.` : 'This account sees none.'),
  });
}
