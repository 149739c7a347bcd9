import * as z from 'zod';
import { misfitsOf } from '../../lib/common/argument-spec/check.ts';
import { optionsSchema, withFamilies } from '../../lib/common/argument-spec/options.ts';
import { anyValue, type CheckContext, isUnknown, orUnknown, type Vars } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';

/** Not through `ctx.vars`, which takes a null for unset and defers the task at an unknown value. */
async function query(ctx: CheckContext, lookup: string, term: string): Promise<unknown[]> {
  const found = await ctx.playbook.evaluate(`query('${lookup}', ${JSON.stringify(term)})`);
  return Array.isArray(found) ? found : [found];
}

export default defineHarmlessAction({
  name: 'validate_argument_spec',
  summary: 'Fails unless variables fit an argument spec.',
  description:
    'A role with `meta/argument_specs.yaml` starts with this task. It converts nothing and sets no default. A value that is not known yet passes.',
  example: '- validate_argument_spec:\n    argument_spec:\n      replicas: { type: int, required: true }',
  returns: {
    msg: 'The message of success or failure.',
    argument_errors: 'On failure, a list of what does not fit.',
    validate_args_context: 'The parameter of that name.',
  },
  params: z.strictObject({
    argument_spec: z
      .record(z.string(), z.unknown())
      .pipe(optionsSchema)
      .describe("Options by name, as under `options` in a role's spec."),
    provided_arguments: orUnknown(z.record(z.string(), anyValue))
      .default({})
      .describe('Values to check in place of the variables of those names. Each must be in the spec.'),
    validate_args_context: anyValue.default({}).describe('Anything that says what is being checked.'),
  }),
  affects: 'nothing',
  async run({ argument_spec, provided_arguments, validate_args_context }, ctx) {
    if (isUnknown(provided_arguments)) return { skipped: true, msg: 'provided_arguments is not known yet' };
    const defined = (await query(ctx, 'varnames', '.')).map(String);
    const options = withFamilies(argument_spec, defined);
    const values: Vars = {};
    for (const name of defined.filter((each) => Object.hasOwn(options, each)))
      [values[name]] = await query(ctx, 'vars', name);
    const misfits = misfitsOf(options, { ...values, ...provided_arguments });
    if (misfits.length === 0) return { msg: 'The arg spec validation passed', validate_args_context };
    const argument_errors = misfits.map(({ message }) => message);
    return {
      failed: true,
      msg: `Validation of arguments failed:\n${argument_errors.join('\n')}`,
      hint: misfits.find(({ hint }) => hint)?.hint,
      argument_errors,
      validate_args_context,
    };
  },
});
