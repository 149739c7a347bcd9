import type { ReadContext } from '../sdk/index.ts';

/** Asks a machine's platform, once, for its address now. Gives undefined while the platform does not know. */
export type Locator = (ctx: ReadContext) => Promise<string | undefined>;

function locators(ctx: ReadContext): Promise<Map<string, Locator>> {
  return ctx.shared('machine locators', () => new Map<string, Locator>());
}

/** Says how to find a machine again, under its name and each address that it has had. Must not keep the context. */
export async function fileLocator(ctx: ReadContext, keys: readonly string[], locator: Locator): Promise<void> {
  const known = await locators(ctx);
  for (const key of keys) known.set(key, locator);
}

/**
 * The present address of the machine with this name or former address, for waits that must outlast a change of DHCP
 * lease. Gives undefined if no task of this run can tell, or not at the moment.
 */
export async function locateAgain(ctx: ReadContext, nameOrAddress: string): Promise<string | undefined> {
  return (await locators(ctx)).get(nameOrAddress)?.(ctx);
}
