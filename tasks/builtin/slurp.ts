import * as z from 'zod';
import { readHost } from '../../lib/clients/host/index.ts';
import { NotYet } from '../../lib/sdk/index.ts';
import { inspect } from './files/inspect.ts';
import { defineHarmlessAction } from './support/harmless.ts';
import { path } from './support/params.ts';

export default defineHarmlessAction({
  name: 'slurp',
  summary: 'Reads a file on the host, in base64.',
  description: 'In a dry run a missing file defers the task, as an earlier one may make it. Set `no_log` for a secret.',
  example:
    '- slurp:\n    src: /etc/hostname\n  register: hostname\n- debug:\n    msg: "{{ hostname.content | b64decode }}"',
  returns: { content: 'The content, for the `b64decode` filter.', encoding: '`base64`.', source: 'The path.' },
  params: z.strictObject({ src: path.describe('The path on the host.') }),
  aliases: { path: 'src' },
  affects: 'variables',
  async run({ src }, ctx) {
    const host = await readHost(ctx);
    const source = /[~$]/.test(src) ? (await inspect(host, src)).path : src;
    const content = await host.readFile(source);
    if (content === undefined) throw new NotYet(`there is no ${source} on ${host.name}`);
    return { content: content.toString('base64'), encoding: 'base64', source };
  },
});
