import { type Change, IchorError } from '../../lib/engine/contract/index.ts';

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
export function planAdoption(resource: string, { mark }: MarkedComment, ours: string): Change[] {
  if (mark === ours) return [];
  if (mark === undefined) return [{ action: 'update', resource, field: 'owner', to: ours, risk: 'adopt' }];
  throw new IchorError(`${resource} belongs to another cluster: it is marked ${mark}`, {
    hint: 'Give this cluster one of its own, under another name.',
  });
}
