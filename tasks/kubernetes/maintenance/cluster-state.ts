import type { ReadContext } from '../../../lib/sdk/index.ts';

/** One value for the whole run and this cluster alone. Two clusters may have the same names and addresses. */
export async function clusterState<T>(ctx: ReadContext, key: string, make: () => T | Promise<T>): Promise<T> {
  return ctx.shared(`${key} of the cluster ${(await ctx.cluster()).name}`, make);
}
