import { z } from 'zod';
import { quote, writeHost } from '../../lib/clients/host/index.ts';
import { defineAction } from '../../lib/sdk/index.ts';
import { COMMAND_RETURNS, runCommand } from './support/command.ts';
import { path, text } from './support/params.ts';

export default defineAction({
  name: 'raw',
  summary: "Runs a line in the host's own shell.",
  description:
    'No task of ours needs Python, so `shell` does as well. Unlike in Ansible it has no terminal: lines end in `\\n`, and `stderr` is apart.',
  example: '- raw: test -e /usr/bin/python3 || apt-get install -y python3',
  returns: COMMAND_RETURNS,
  params: z.strictObject({
    cmd: text.describe('The line.'),
    executable: path.optional().describe("The shell that runs it. Default: the user's own."),
  }),
  async run({ cmd, executable }, ctx) {
    const script = `exec ${executable === undefined ? `"\${SHELL:-/bin/sh}"` : quote(executable)} -c ${quote(cmd)}`;
    return runCommand(
      await writeHost(ctx),
      { shown: cmd, script },
      { stdin_add_newline: false, strip_empty_ends: false },
    );
  },
});
