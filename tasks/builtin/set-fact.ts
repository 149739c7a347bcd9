import * as z from 'zod';
import { parseBoolean } from '../../lib/common/values.ts';
import { anyValue } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { variableName } from './support/params.ts';

export default defineHarmlessAction({
  name: 'set_fact',
  summary: 'Sets variables on the host for the rest of the run.',
  description: 'Each parameter is a variable. With `cacheable` it is in `ansible_facts` too. Nothing outlasts the run.',
  example: '- set_fact:\n    api_url: "https://{{ inventory_hostname }}:6443"',
  returns: { ansible_facts: 'The variables that were set.' },
  params: z
    .record(variableName, anyValue)
    .refine((facts) => Object.keys(facts).some((name) => name !== 'cacheable'), 'give at least one variable'),
  paramsAreVariables: true,
  affects: 'variables',
  defines: 'variables',
  async run({ cacheable, ...facts }, ctx) {
    ctx.playbook.setFacts(facts);
    if (parseBoolean(cacheable)) ctx.playbook.addFacts(facts);
    return { ansible_facts: facts };
  },
});
