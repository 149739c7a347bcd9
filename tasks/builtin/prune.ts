import * as z from 'zod';
import { oneOrMany } from '../../lib/sdk/index.ts';
import { defineHarmlessAction } from './support/harmless.ts';

// The engine does the removing, and in a dry run only lists it.
export default defineHarmlessAction({
  name: 'prune',
  summary: "Removes what bears this cluster's mark but is no longer in the playbook.",
  description:
    'A removal that loses anything needs consent: `--allow destroy`, and for a machine its name, as in `--allow destroy=worker-2`. ' +
    'What tags or a limit leave out is still wanted, and stays.',
  example: '- prune:\n    tasks: [ensure-vm]',
  returns: { removed: 'The resources that were removed, or in a dry run would be.' },
  params: z.strictObject({
    tasks: oneOrMany(z.string())
      .optional()
      .describe('The tasks whose resources are looked for. Default: all that the playbook uses.'),
  }),
  affects: 'variables',
  once: true,
  async run({ tasks }, ctx) {
    const { changes, held } = await ctx.playbook.prune(tasks);
    return { changes, held, removed: [...new Set(changes.map(({ resource }) => resource))] };
  },
});
