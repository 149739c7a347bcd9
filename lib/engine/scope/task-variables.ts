import type * as z from 'zod';
import { IchorError, InputError } from '../../common/errors.ts';
import { containsUnknown, type Vars } from '../../common/values.ts';
import type { Step } from '../../playbook/types.ts';
import type { Variables } from '../../sdk/context.ts';
import { type Call, Deferral, withScope } from './evaluate.ts';
import { paramProblems } from './param-errors.ts';

export function variablesOf(call: Call<Step>): Variables {
  const values = async (names: string[]): Promise<Vars> => {
    const entries = await withScope(call, (scope) =>
      names.map((name) => [name, scope.get(name) ?? undefined] as const),
    );
    const unknown = entries.find(([, value]) => containsUnknown(value));
    if (unknown) throw new Deferral(`${unknown[0]} is not known yet`);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };
  return {
    get: async (name) => (await values([name]))[name],
    async read<Schema extends z.ZodObject>(schema: Schema): Promise<z.output<Schema>> {
      const input = await values(Object.keys(schema.shape));
      const parsed = schema.safeParse(input);
      if (parsed.success) return parsed.data;
      const problems = paramProblems(schema, input, parsed.error.issues, 'variable');
      throw new InputError(
        problems.map(({ message, hint }) => ({ message, hint: hint ?? 'Set it in the inventory.' })),
      );
    },
  };
}

/** The call's `cluster_name`, or undefined if it has none. */
export async function clusterName(call: Call<Step>): Promise<string | undefined> {
  const name = await variablesOf(call).get('cluster_name');
  if (name === undefined) return undefined;
  // It becomes a folder's name and part of tags that are compared without case.
  if (typeof name === 'string' && /^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$/.test(name)) return name;
  throw new IchorError(`cluster_name ${JSON.stringify(name)} cannot be used`, {
    hint: 'Use up to 50 lower-case letters, digits and hyphens.',
  });
}
