import type { ReadContext } from '../../lib/sdk/index.ts';

/** Whether a task can do without what it refers to: a dry run would have made it by now, or only the result is read. */
export function mayBeMissing(ctx: ReadContext, name: string): boolean {
  return ctx.resultOnly || (ctx.check && ctx.planned.has(name));
}
