import type { ReadContext } from '../../lib/sdk/index.ts';

/** What the tasks of a dry run would have made so far, each with the id of the first task that would. */
function makers(ctx: ReadContext): Promise<Map<string, string>> {
  return ctx.shared('foreseen', () => new Map());
}

/** Notes that a task would make a resource. Gives false in a dry run in which another task already would. */
export async function foresee(ctx: ReadContext, taskId: string, resource: string): Promise<boolean> {
  if (!ctx.check) return true;
  const made = await makers(ctx);
  if (!made.has(resource)) made.set(resource, taskId);
  return made.get(resource) === taskId;
}

/** Whether this is a dry run in which an earlier task would have made the resource. */
export async function isForeseen(ctx: ReadContext, resource: string): Promise<boolean> {
  return ctx.check && (await makers(ctx)).has(resource);
}
