import { messageOf } from '../../common/errors.ts';
import { NotYet } from '../../sdk/errors.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import type { Invocation, Resource } from '../model/run.ts';
import { holds } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { resolveParams } from '../scope/params.ts';

export async function provide({ invocation, definition, params }: Omit<Resource, 'id'>): Promise<void> {
  if (!definition.provide) return;
  const ctx = (await contextsFor(invocation)).read;
  Object.assign(invocation.run.variables.provided, await definition.provide(params, ctx));
}

/** A task provides its variables even when it does not run. */
export async function provideLeftOut(invocation: Invocation, definition: TaskDefinition): Promise<void> {
  if (!definition.provide) return;
  try {
    for (const item of await expandLoop(invocation)) {
      if (!(await holds(item, item.frame.when))) continue;
      await provide({ invocation: item, definition, params: await resolveParams(item, definition) });
    }
  } catch (error) {
    // The tasks that do run may not need it, and those that do will say what they lack.
    if (!(error instanceof NotYet)) invocation.run.warn(`${definition.name} provides nothing: ${messageOf(error)}`);
  }
}
