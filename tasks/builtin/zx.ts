import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { bundle } from '../../lib/clients/bundler.ts';
import { readHost, sh, writeHost } from '../../lib/clients/host/index.ts';
import { problemsOf } from '../../lib/common/errors.ts';
import { defineAction, IchorError, type ReadContext } from '../../lib/sdk/index.ts';
import { COMMAND_RETURNS, type Command, checkCommand, commandOptions, runCommand } from './support/command.ts';
import { given, path, text } from './support/params.ts';

const params = z
  .strictObject({
    script: z.string().optional().describe('The script, in JavaScript or TypeScript.'),
    file: path.optional().describe('A file with the script, sought in `files/` and beside the playbook.'),
    argv: z.array(text).default([]).describe("The script's arguments, which it finds in zx's `argv`."),
    unless: text.optional().describe('A shell command that changes nothing. If it succeeds, the script does not run.'),
    ...commandOptions,
  })
  .refine(({ script, file }) => given(script, file) === 1, 'give either script or file');

/** Compiles the script, so that even a dry run finds a mistake in it. */
async function commandOf({ script, file, argv }: z.output<typeof params>, ctx: ReadContext): Promise<Command> {
  const source =
    file === undefined ? join(String(await ctx.vars.get('playbook_dir')), 'inline-script.ts') : ctx.findFile(file);
  const { code } = await bundle(source, { text: script ?? readFileSync(source, 'utf8'), zxGlobals: true }).catch(
    (error: unknown) => {
      const [problem] = problemsOf(error);
      if (script === undefined || problem?.position?.file !== source) throw error;
      throw new IchorError(`line ${problem.position.line} of the script: ${problem.message}`, { hint: problem.hint });
    },
  );
  const module = await ctx.tempFile(code, 'script.mjs');
  return {
    shown: ['zx', ...(file === undefined ? [] : [file]), ...argv],
    script: sh`exec ${process.execPath} ${module} ${argv}`,
  };
}

export default defineAction({
  name: 'zx',
  summary: 'Runs a zx script on the controller.',
  description:
    "`$`, `fs`, `echo` and zx's other globals are there, with nothing to install. It runs as you, in the playbook's " +
    'folder, whatever the host and `become` are. Hand it values through `argv` or `environment`. ' +
    'A dry run skips it, unless `creates`, `removes` or `unless` tells whether it would run.',
  example:
    '- zx:\n    script: |\n      const { stdout } = await $`git rev-parse HEAD`\n' +
    "      await fs.writeFile('REVISION', stdout)\n    creates: REVISION",
  returns: COMMAND_RETURNS,
  params,
  async run(wanted, ctx) {
    return runCommand(await writeHost(ctx, { at: 'controller' }), await commandOf(wanted, ctx), wanted);
  },
  async check(wanted, ctx) {
    return checkCommand(await readHost(ctx, { at: 'controller' }), await commandOf(wanted, ctx), wanted);
  },
});
