// Sends a packed module to the host, and reads its answer.
import { z } from 'zod';
import type { Ansible, Module } from '../../lib/clients/ansible.ts';
import type { HostReader } from '../../lib/clients/host/index.ts';
import { isLocal, sh } from '../../lib/clients/host/index.ts';
import { quoteIfNeeded } from '../../lib/clients/host/quote.ts';
import { splitWords } from '../../lib/clients/ssh/words.ts';
import { asList } from '../../lib/common/values.ts';
import type { Vars } from '../../lib/sdk/index.ts';
import { type ActionResult, type Change, type CheckContext, DATA } from '../../lib/sdk/index.ts';
import { withoutSettings } from '../builtin/facts/settings.ts';
import { linesOf } from '../builtin/support/command.ts';

const NO_PYTHON = 127;

const side = z
  .unknown()
  .transform((value) => (typeof value === 'string' ? value : `${JSON.stringify(value ?? undefined, null, 2) ?? ''}\n`));
const diff = z
  .object({ before: side, after: side, prepared: z.string().optional(), after_header: z.string().nullish() })
  .partial();
/** From 2.19 on a warning is an object. */
const warning = z.union([
  z.string(),
  z.object({ event: z.object({ msg: z.string() }) }).transform(({ event }) => event.msg),
]);

const answerSchema = z.looseObject({
  changed: z.unknown().transform(Boolean).optional(),
  skipped: z.unknown().transform(Boolean).optional(),
  ansible_facts: z.record(z.string(), z.unknown()).optional().catch(undefined),
  warnings: z.array(warning).optional().catch(undefined),
});

/** As Ansible does, it passes over what a login or a library prints before and after the JSON. */
function answerIn(stdout: string): z.output<typeof answerSchema> | undefined {
  try {
    return answerSchema.parse(JSON.parse(/^\s*\{.*\}\s*$/ms.exec(stdout)?.[0] ?? ''));
  } catch {
    return undefined;
  }
}

/** The interpreter's words. On the controller it is Ansible's own, which has the libraries that were installed with it. */
async function pythonFor(ansible: Ansible, ctx: CheckContext): Promise<string[]> {
  const written = String((await ctx.target.vars.get('ansible_python_interpreter')) ?? 'auto');
  if (!/^(auto\w*|python3)$/.test(written)) return splitWords(written);
  return [(await isLocal(ctx)) ? await ansible.python() : 'python3'];
}

/** A module that does not use Ansible's library reads its parameters from a file, as JSON or as `key=value` words. */
function withArgsFile({ style, args }: { style: string; args: string }): string {
  const pairs = Object.entries(JSON.parse(args)).map(
    ([key, value]) => `${key}=${quoteIfNeeded(typeof value === 'string' ? value : JSON.stringify(value))}`,
  );
  return sh`umask 077; d=$(mktemp -d) || exit; trap 'rm -rf -- "$d"' EXIT
printf '%s\n' ${style === 'old' ? pairs.join(' ') : args} > "$d/args"; cat > "$d/module"; chmod 700 "$d/module"; umask "$mask"
"$d/module" "$d/args"`;
}

function changesOf(resource: string, diffs: unknown): Change[] {
  return asList(diffs).flatMap((each) => {
    const { before = '', prepared, after = prepared ?? '', after_header: field } = diff.safeParse(each).data ?? {};
    return before === after
      ? []
      : {
          action: 'update',
          resource,
          field: field ?? 'state',
          risk: 'safe',
          note: 'not verified',
          diff: { before, after },
        };
  });
}

export async function runModule(
  ansible: Ansible,
  module: Module,
  args: Vars,
  host: HostReader,
  ctx: CheckContext,
): Promise<ActionResult> {
  const { playbook } = ctx;
  // Not `ctx.check`: a run with a saved plan asks a module what it would do, too.
  const check = !('writeFile' in host);
  const python = await pythonFor(ansible, ctx);
  const interpreter = python[0]?.startsWith('/') ? python.join(' ') : `/usr/bin/env ${python.join(' ')}`;
  const packed = await ansible.pack(module, {
    args,
    check,
    diff: playbook.diff,
    verbosity: playbook.verbosity,
    python: interpreter,
  });
  // Only Ansible's library holds a module to check mode.
  if (check && packed.style !== 'new') return { skipped: true, msg: 'does not run in check mode' };
  const script = packed.style === 'new' ? python : `mask=$(umask); ${withArgsFile(packed)}`;
  // As for a command, the playbook's `timeout` says how long it may take.
  const { exitCode, stdout, stderr } = await host.run(script, {
    input: packed.payload,
    timeoutMs: Number.POSITIVE_INFINITY,
  });
  const answer = answerIn(stdout);
  if (!answer) {
    const hint =
      exitCode === NO_PYTHON
        ? "Ansible's modules need Python on the host. Install it, or set ansible_python_interpreter."
        : undefined;
    const msg = `${module.name} gave no result: ${(stderr || stdout).trim().slice(-2000)}`;
    return { failed: true, msg, hint, rc: exitCode, module_stdout: stdout, module_stderr: stderr };
  }
  const {
    changed = false,
    skipped,
    warnings = [],
    invocation: _,
    deprecations: __,
    exception: ___,
    diff: diffs,
    ...data
  } = answer;
  const failed = 'failed' in data ? Boolean(data.failed) : ![undefined, 0, '0'].some((rc) => rc === data.rc);
  for (const message of warnings) ctx.warn(`${module.name}: ${message}`);
  for (const name of ['stdout', 'stderr'])
    if (typeof data[name] === 'string') data[`${name}_lines`] ??= linesOf(data[name]);
  if (data.ansible_facts && !failed) playbook.addFacts(withoutSettings(data.ansible_facts));
  const changes = changed && playbook.diff ? changesOf(`${module.name} on ${host.name}`, diffs) : [];
  return { [DATA]: data, changed, failed, ...(skipped && { skipped }), changes };
}
