import * as z from 'zod';
import { expandedPath, quote, readHost, writeHost } from '../../lib/clients/host/index.ts';
import { splitWords } from '../../lib/clients/ssh/words.ts';
import { defineAction, flag, IchorError } from '../../lib/sdk/index.ts';
import { COMMAND_RETURNS, type Command, checkCommand, commandOptions, runCommand } from './support/command.ts';
import { jobRunner } from './support/jobs.ts';
import { given, text } from './support/params.ts';

const params = z
  .strictObject({
    cmd: text.optional().describe('The command, split into words as a shell would. Pipes and `>` are plain words.'),
    argv: z.array(text).min(1).optional().describe('The command as a list of words.'),
    expand_argument_vars: flag.default(true).describe("Whether `$NAME` and a leading `~` take the host's values."),
    ...commandOptions,
  })
  .refine(({ cmd, argv }) => given(cmd, argv) === 1, 'give the command either as text (cmd) or as argv');

const NO_SUCH_PROGRAM = 'no such program';

function commandOf({ cmd, argv, expand_argument_vars }: z.output<typeof params>): Command {
  const words = argv ?? splitWords(cmd ?? '');
  if (words.length === 0) throw new IchorError('no command given');
  const script = [
    `set -- ${words.map(expand_argument_vars ? expandedPath : quote).join(' ')}`,
    // Ansible's code for a missing program is 2, where the shell's is 127.
    `[ -e "$1" ] || command -v -- "$1" >/dev/null || { printf '%s: ${NO_SUCH_PROGRAM}\\n' "$1" >&2; exit 2; }`,
    'exec "$@"',
  ];
  return { shown: words, script: script.join('\n') };
}

export default defineAction({
  name: 'command',
  summary: 'Runs a program on the host, with no shell.',
  description: 'A dry run skips it, unless `creates` or `removes` tells whether it would run.',
  example: '- command: ssh-keygen -q -t ed25519 -N "" -f deploy_key\n  args:\n    creates: deploy_key',
  returns: COMMAND_RETURNS,
  params,
  exactNumbers: true,
  detaches: true,
  async run(wanted, ctx) {
    const host = await writeHost(ctx);
    const result = await runCommand(host, commandOf(wanted), wanted, jobRunner(host, ctx));
    const neverRan = result.rc === 2 && String(result.stderr).trimEnd().endsWith(`: ${NO_SUCH_PROGRAM}`);
    return neverRan ? { ...result, changed: false } : result;
  },
  check: async (wanted, ctx) => checkCommand(await readHost(ctx), commandOf(wanted), wanted),
});
