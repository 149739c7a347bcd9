import { BoundedRegExp } from '../../common/bounded-regexp.ts';
import { IchorError, messageOf } from '../../common/errors.ts';
import { anchored, translatePattern } from '../../common/python-regex.ts';
import { abbreviate, fail } from './errors.ts';
import { spend } from './limits.ts';

/** Fails as templates do, so that the error says in which one. */
export class TemplateRegExp extends BoundedRegExp {
  protected override bounded<T>(text: string, work: () => T): T {
    spend();
    try {
      return super.bounded(text, work);
    } catch (error) {
      return fail(messageOf(error), error instanceof IchorError ? error.hint : undefined);
    }
  }
}

/** Compiles a pattern in Python's dialect. `flags` are Python's letters: i, m, s and x. */
export function compileRegex(
  pattern: string,
  flags = '',
  anchor: 'search' | 'match' | 'fullmatch' = 'search',
): BoundedRegExp {
  const own = translatePattern(pattern, flags);
  try {
    const unanchored = new TemplateRegExp(own.source, own.flags, abbreviate(pattern));
    return anchor === 'search'
      ? unanchored
      : new TemplateRegExp(anchored(own.source, anchor), own.flags, abbreviate(pattern));
  } catch (error) {
    return fail(
      `${abbreviate(pattern)} is not a regular expression that can be used: ${messageOf(error).split(': ').at(-1)}`,
    );
  }
}
