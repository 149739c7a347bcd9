import * as z from 'zod';
import { anyValue } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { variableName } from './support/params.ts';

export default defineHarmlessAction({
  name: 'set_fact',
  summary: 'Sets variables on the host for the rest of the run.',
  description: 'Each parameter is a variable. `cacheable` is accepted and has no effect, as there is no fact cache.',
  example: '- set_fact:\n    api_url: "https://{{ inventory_hostname }}:6443"',
  returns: { ansible_facts: 'The variables that were set.' },
  params: z
    .record(variableName, anyValue)
    .refine((facts) => Object.keys(facts).some((name) => name !== 'cacheable'), 'give at least one variable'),
  paramsAreVariables: true,
  affects: 'variables',
  defines: 'variables',
  async run({ cacheable: _, ...facts }, ctx) {
    ctx.playbook.setFacts(facts);
    return { ansible_facts: facts };
  },
});
