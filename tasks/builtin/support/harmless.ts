import type * as z from 'zod';
import { type ActionResult, type CheckContext, type Definition, defineAction } from '../../../lib/sdk/index.ts';

type Spec<Params> = Omit<Parameters<typeof defineAction<Params>>[0], 'run' | 'check' | 'params' | 'affects'> & {
  params: z.ZodType<Params>;
  affects: 'variables' | 'nothing';
  run(params: Params, ctx: CheckContext): Promise<ActionResult>;
};

/** An action that changes nothing outside the run, and so does the same in a dry run. */
export function defineHarmlessAction<Params>(spec: Spec<Params>): Definition {
  return defineAction({ ...spec, check: spec.run });
}
