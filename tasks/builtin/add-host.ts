import * as z from 'zod';
import { anyValue } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { commaList, text } from './support/params.ts';

export default defineHarmlessAction({
  name: 'add_host',
  summary: 'Adds a host to the inventory for the rest of the run.',
  description:
    'Any other parameter becomes a variable of the host. It runs once for the play, so loop to add several. ' +
    '`register` and `notify` see a change. The run counts it as `ok`, since nothing outlasts the run.',
  example: '- add_host:\n    name: bastion\n    groups: [gateways]\n    ansible_host: 192.0.2.10',
  returns: { add_host: 'The `host_name`, `groups` and `host_vars` that were added.' },
  params: z
    .object({
      name: text.refine((name) => name !== '', 'it cannot be empty').describe('The host, or `host:port`.'),
      groups: commaList.default([]).describe('The groups to put it in: a list, or text with commas.'),
    })
    .catchall(anyValue),
  aliases: { host: 'name', hostname: 'name', group: 'groups', groupname: 'groups' },
  affects: 'variables',
  defines: 'hosts',
  once: true,
  changesOnlyTheRun: true,
  async run({ name: written, groups, ...vars }, ctx) {
    const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(written) ?? [];
    const name = bracketed ?? plain ?? written;
    const hostVars = port === undefined ? vars : { ansible_port: Number(port), ...vars };
    const changed = await ctx.playbook.addHost(name, groups, hostVars);
    return { changed, add_host: { host_name: name, groups, host_vars: hostVars } };
  },
});
