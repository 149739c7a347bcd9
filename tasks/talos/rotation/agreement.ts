import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';
import { clusterState } from '../../kubernetes/maintenance/cluster-state.ts';
import { generationDefaults } from './params.ts';

/** A rotation reads one host's variables, and would pass over in silence what only others have. */
export async function refuseDifferingGenerations(ctx: ReadContext): Promise<void> {
  for (const variable of Object.values(generationDefaults)) {
    const own = {
      host: ctx.host,
      value: String((await ctx.vars.get(variable)) ?? 1),
      at: ctx.vars.positionOf(variable),
    };
    const first = await clusterState(ctx, variable, () => own);
    if (first.value === own.value) continue;
    throw new IchorError(`${variable} is ${first.value} for ${first.host}, and ${own.value} for ${own.host}`, {
      hint: "An authority is the whole cluster's. Set it once, for the group all.",
      position: own.at ?? first.at,
    });
  }
}
