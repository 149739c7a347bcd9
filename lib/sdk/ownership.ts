import { IchorError } from '../common/errors.ts';
import type { Change } from './change.ts';
import type { ReadContext } from './context.ts';

/** A comment with the ownership mark at its end: `text [ichor-demo]`, or for a token `text [ichor-demo 1a2b3c4d]`. */
export interface MarkedComment {
  text: string;
  mark?: string;
  serial?: string;
}

export function parseComment(comment: string): MarkedComment {
  const [, text = comment, mark, serial] = /^(.*?)\s*\[(ichor-[a-z\d-]+)(?: ([\da-f]{8}))?\]$/s.exec(comment) ?? [];
  return { text, mark, serial };
}

export function formatComment({ text, mark, serial }: MarkedComment): string {
  return `${text} [${[mark, serial].filter(Boolean).join(' ')}]`.trim();
}

/** What it takes to make a resource ours. One that is another cluster's is refused. */
export function planAdoption(resource: string, { mark }: Pick<MarkedComment, 'mark'>, ours: string): Change[] {
  if (mark === ours) return [];
  if (mark === undefined) return [{ action: 'update', resource, field: 'owner', to: ours, risk: 'adopt' }];
  throw new IchorError(`${resource} belongs to another cluster: it is marked ${mark}`, {
    hint: 'Give this cluster one of its own, under another name.',
  });
}

/**
 * Whether a shared thing must stay because others use it. Destroy leaves it and says so, whereas `state: absent` asks
 * for what cannot be done, and fails.
 */
export function mustStay(ctx: ReadContext, resource: string, state: string, usedBy: readonly string[]): boolean {
  if (usedBy.length === 0) return false;
  const names = [...new Set(usedBy)].sort();
  const users = `${names.slice(0, 5).join(', ')}${names.length > 5 ? ` and ${names.length - 5} more` : ''}`;
  if (state === 'absent') {
    throw new IchorError(`${resource} is still used by ${users}`, { hint: 'Remove what uses it first.' });
  }
  ctx.warn(`Keeping ${resource}, which is still used by ${users}.`);
  return true;
}
