import * as z from 'zod';
import { oneOrMany } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { text } from './support/params.ts';

const groupName = text
  .refine((name) => name !== '', 'it cannot be empty')
  .transform((name) => name.replaceAll(' ', '-'));

export default defineHarmlessAction({
  name: 'group_by',
  summary: 'Puts the host in a group for the rest of the run.',
  description: '`register` and `notify` see a change. The run counts it as `ok`, since nothing outlasts the run.',
  example: '- group_by:\n    key: "rack_{{ rack }}"\n    parents: [racks]',
  returns: { add_group: 'The group.', parent_groups: 'The groups that it is under.' },
  params: z.strictObject({
    key: groupName.describe('The group, which is made if it is missing. Spaces become hyphens.'),
    parents: oneOrMany(groupName).default(['all']).describe('The groups that it is to be under. Default: all.'),
  }),
  affects: 'variables',
  defines: 'hosts',
  changesOnlyTheRun: true,
  async run({ key, parents }, { host, playbook }) {
    const news = [await playbook.addGroup(key, parents), await playbook.addHost(host, [key], {})];
    return { changed: news.includes(true), add_group: key, parent_groups: parents };
  },
});
