import type * as z from 'zod';
import { InputError, type Position } from '../../common/errors.ts';
import { containsUnknown, type Vars } from '../../common/values.ts';
import { positionAlong } from '../../playbook/positions.ts';
import type { Step } from '../../playbook/types.ts';
import type { Variables } from '../../sdk/context.ts';
import { Deferral } from '../model/invocation.ts';
import type { Invocation } from '../model/run.ts';
import { withScope } from './evaluate.ts';
import { paramProblems } from './param-errors.ts';

export function variablesOf(invocation: Invocation<Step>): Variables {
  const values = async (names: string[]): Promise<Vars> => {
    const entries = await withScope(invocation, (scope) =>
      names.map((name) => [name, scope.get(name) ?? undefined] as const),
    );
    const unknown = entries.find(([, value]) => containsUnknown(value));
    if (unknown) throw new Deferral(`${unknown[0]} is not known yet`);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };
  const positionOf = (path: readonly PropertyKey[]): Position | undefined => {
    const { extraVars, inventory } = invocation.run.options;
    const holders = [extraVars, inventory.variables(invocation.host, invocation.frame.play.directory)];
    return positionAlong(
      holders.find((holder) => Object.hasOwn(holder, path[0] ?? '')),
      path,
    );
  };
  return {
    positionOf: (path) => positionOf(path.split('.')),
    get: async (name) => (await values([name]))[name],
    async read<Schema extends z.ZodObject>(schema: Schema): Promise<z.output<Schema>> {
      const input = await values(Object.keys(schema.shape));
      const parsed = schema.safeParse(input);
      if (parsed.success) return parsed.data;
      const problems = paramProblems(schema, input, parsed.error.issues, 'variable');
      throw new InputError(
        problems.map(({ path, message, hint }) => ({
          message,
          hint: hint ?? 'Set it in the inventory.',
          position: positionOf(path),
        })),
      );
    },
  };
}
