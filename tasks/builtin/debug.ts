import * as z from 'zod';
import { anyValue, type CheckContext, numeric } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { ENGINE_FIELDS, given } from './support/params.ts';

async function inspect(expression: string, { playbook }: CheckContext): Promise<unknown> {
  const defined = await playbook.test(`(${expression}) is defined`);
  return defined === false ? 'VARIABLE IS NOT DEFINED!' : playbook.evaluate(expression);
}

export default defineHarmlessAction({
  name: 'debug',
  summary: 'Prints a message or the value of an expression.',
  example: '- debug:\n    msg: "{{ inventory_hostname }} is in {{ group_names }}"\n- debug:\n    var: group_names',
  returns: { msg: 'The message. With `var`, the value is under the expression as it was written instead.' },
  params: z
    .strictObject({
      msg: anyValue.optional().describe('What to print: text or any other value. Default: `Hello world!`.'),
      var: z.string().min(1).optional().describe('An expression to print, written without braces.'),
      verbosity: numeric(z.int().min(0)).default(0).describe('Print only with at least this many `-v`.'),
    })
    .refine((params) => given(params.msg, params.var) < 2, 'give msg or var, not both'),
  affects: 'nothing',
  async run(params, ctx) {
    if (params.verbosity > ctx.playbook.verbosity) {
      return { skipped: true, skipped_reason: 'Verbosity threshold not met.' };
    }
    if (params.var === undefined) return { msg: params.msg === undefined ? 'Hello world!' : params.msg };
    return { [ENGINE_FIELDS.includes(params.var) ? 'msg' : params.var]: await inspect(params.var, ctx) };
  },
});
