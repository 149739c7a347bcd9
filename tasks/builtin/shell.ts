import * as z from 'zod';
import { readHost, sh, writeHost } from '../../lib/clients/host/index.ts';
import { defineAction } from '../../lib/sdk/index.ts';
import { COMMAND_RETURNS, type Command, checkCommand, commandOptions, runCommand } from './support/command.ts';
import { jobRunner } from './support/jobs.ts';
import { path, text } from './support/params.ts';

const params = z.strictObject({
  cmd: text.refine((cmd) => cmd.trim() !== '', 'no command given').describe('The script.'),
  executable: path.default('/bin/sh').describe('The shell that runs it.'),
  ...commandOptions,
});

function commandOf({ cmd, executable }: z.output<typeof params>): Command {
  return { shown: cmd, script: sh`exec ${executable} -c ${cmd}` };
}

export default defineAction({
  name: 'shell',
  summary: 'Runs a shell script on the host.',
  description:
    'A dry run skips it, unless `creates` or `removes` tells whether it would run. ' +
    'Pass variables through the `quote` filter, and secrets through `environment` or `stdin`.',
  example: '- shell: df -P / | tail -n 1\n  register: disk\n  changed_when: false',
  returns: COMMAND_RETURNS,
  params,
  exactNumbers: true,
  detaches: true,
  async run(wanted, ctx) {
    const host = await writeHost(ctx);
    return runCommand(host, commandOf(wanted), wanted, jobRunner(host, ctx));
  },
  check: async (wanted, ctx) => checkCommand(await readHost(ctx), commandOf(wanted), wanted),
});
