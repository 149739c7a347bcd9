import { z } from 'zod';
import { readHost, sh, writeHost } from '../../lib/clients/host/index.ts';
import { splitWords } from '../../lib/clients/ssh/words.ts';
import type { ReadContext } from '../../lib/sdk/index.ts';
import { defineAction } from '../../lib/sdk/index.ts';
import type { Command } from './support/command.ts';
import { COMMAND_RETURNS, checkCommand, commandOptions, runCommand } from './support/command.ts';
import { scratchScript } from './support/download.ts';
import { path, text } from './support/params.ts';

const { chdir, creates, removes } = commandOptions;

const params = z.strictObject({
  cmd: text
    .refine((cmd) => cmd.trim() !== '', 'no script given')
    .describe('The script, sought in `files/`, and its arguments.'),
  executable: path.optional().describe('The program that runs it. Default: its first line says.'),
  chdir,
  creates,
  removes,
});

function invocationOf(
  { cmd, executable = '', ...options }: z.output<typeof params>,
  ctx: ReadContext,
): [Command, Parameters<typeof runCommand>[2]] {
  const [name = '', ...args] = splitWords(cmd);
  const script = `${scratchScript()}cat > "$d/script" && chmod 700 "$d/script" || exit\n${sh`${splitWords(executable)} "$d/script" ${args}`} < /dev/null`;
  return [
    { shown: cmd, script },
    { ...options, stdin: ctx.readText(ctx.findFile(name)), stdin_add_newline: false, strip_empty_ends: false },
  ];
}

export default defineAction({
  name: 'script',
  summary: 'Runs a script of the controller on the host.',
  description: 'A dry run skips it, unless `creates` or `removes` tells whether it would run.',
  example: '- script:\n    cmd: prepare-disk.sh /dev/sdb\n    creates: /srv/data',
  returns: COMMAND_RETURNS,
  params,
  run: async (wanted, ctx) => runCommand(await writeHost(ctx), ...invocationOf(wanted, ctx)),
  check: async (wanted, ctx) => checkCommand(await readHost(ctx), ...invocationOf(wanted, ctx)),
});
