import { z } from 'zod';
import { readHost } from '../../lib/clients/host/index.ts';
import type { Vars } from '../../lib/sdk/index.ts';
import { flag, timeLimit } from '../../lib/sdk/index.ts';
import { distributionFacts, managerFacts } from './facts/distribution.ts';
import { loginFacts } from './facts/login.ts';
import { machineFacts } from './facts/machine.ts';
import { networkFacts } from './facts/network.ts';
import { withoutSettings } from './facts/settings.ts';
import { survey } from './facts/survey.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { commaList, matchesGlob, path } from './support/params.ts';

export default defineHarmlessAction({
  name: 'setup',
  summary: "Gathers the host's facts now.",
  description:
    'A play does that by itself. Use this task to see what has changed since. It is also called `gather_facts`.',
  example: '- setup:\n    filter: ansible_kernel',
  returns: { ansible_facts: "The facts. They hold the host's environment, so no output shows them." },
  params: z.strictObject({
    filter: commaList.default([]).describe('Keep only the facts that match one of these patterns.'),
    gather_subset: commaList.default(['all']).describe('Accepted for Ansible playbooks: all take one round trip.'),
    gather_timeout: timeLimit.default(10).describe("The most seconds to wait for the host's resolver."),
    fact_path: path
      .default('/etc/ansible/facts.d')
      .describe('The folder on the host whose `.fact` files give `ansible_local`.'),
    parallel: flag.optional().describe('Accepted for Ansible playbooks.'),
  }),
  affects: 'nothing',
  unshown: ['ansible_facts'],
  async run({ filter, gather_subset, gather_timeout, fact_path }, ctx) {
    const host = await readHost(ctx);
    const seen = await survey(host, fact_path, gather_timeout);
    // Facts that are gathered late tell the time at which Ansible would have gathered them.
    const asOf = await ctx.vars.get('ichor_facts_as_of');
    const ageMs = typeof asOf === 'number' ? Date.now() - asOf : 0;
    const all = {
      ...networkFacts(seen),
      ...machineFacts(seen),
      ...managerFacts(seen),
      ...distributionFacts(seen),
      ...loginFacts(seen, ageMs),
    };
    const isKept = (name: string): boolean =>
      filter.length === 0 || filter.some((each) => matchesGlob(each, name) || matchesGlob(each, `ansible_${name}`));
    const named = Object.entries(all).flatMap(([name, value]) =>
      value !== undefined && isKept(name) ? [[`ansible_${name}`, value]] : [],
    );
    const facts: Vars = {
      ...withoutSettings(Object.fromEntries(named)),
      ...(filter.length === 0 && { gather_subset, module_setup: true }),
    };
    ctx.playbook.addFacts(facts);
    return { ansible_facts: facts };
  },
});
