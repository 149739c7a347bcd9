import { IchorError, type ReadContext } from '../../lib/engine/contract/index.ts';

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
