import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import pLimit from 'p-limit';
import { writeAtomically } from '../../common/atomic-file.ts';
import { IchorError, InputError, messageOf, type Problem } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import type { RunEvent, RunOptions, Terminal } from '../../engine/index.ts';
import {
  askVariables,
  parseAllowances,
  parsePlan,
  planDifferences,
  runPlaybook,
  type SavedPlan,
} from '../../engine/index.ts';
import { ansibleConfig } from '../../project/ansible-config.ts';
import { openProject, type Project } from '../../project/project.ts';
import { environmentOf } from '../../project/project-environment.ts';
import { ask, canAsk } from '../../project/prompt.ts';
import { redactor } from '../../project/redactor.ts';
import { JsonReporter } from '../../report/json.ts';
import { shownPath } from '../../report/problems.ts';
import { Profile } from '../../report/profile.ts';
import { redactEvent } from '../../report/redact.ts';
import type { Reporter } from '../../report/types.ts';
import { EXIT } from '../exit-codes.ts';
import type { RunFlags } from '../flags.ts';
import { DEFAULT_FORKS } from '../flags.ts';
import { watchInterrupts } from '../interrupt.ts';

function refuseContradictions(flags: RunFlags, destroy: boolean): void {
  if (flags.plan && flags.savePlan) throw new IchorError('--plan and --save-plan cannot be used together');
  if (flags.skipDone && !flags.plan) throw new IchorError('--skip-done needs --plan');
  if (destroy && flags.replace) throw new IchorError('--replace is for "ichor run"');
  if (flags.failOnDrift && !flags.check && !flags.savePlan) {
    throw new IchorError('--fail-on-drift needs --check', { hint: 'Without --check the drift would be repaired.' });
  }
}

function readPlan(file: string): SavedPlan {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    throw new IchorError(`cannot read the plan: ${messageOf(error)}`, { hint: 'Make one with --save-plan FILE.' });
  }
  return parsePlan(text.replace(/^\uFEFF/, ''), file);
}

function checkReplaced({ inventory }: Project, hosts: readonly string[]): void {
  const stranger = hosts.find((host) => !inventory.has(host));
  if (stranger === undefined) return;
  throw new IchorError(`--replace ${stranger}: the inventory has no such host`, {
    hint: didYouMean(stranger, inventory.match('all')),
  });
}

/** Plans again without a word, and refuses unless the result is what was saved. */
async function checkPlanStillHolds(
  saved: SavedPlan,
  { plan: file, skipDone }: RunFlags,
  options: RunOptions,
): Promise<void> {
  const failures: Problem[] = [];
  const emit = (event: RunEvent): void => {
    if (event.event === 'error') failures.push(event);
    if (event.event !== 'task' || event.status !== 'failed' || event.ignored) return;
    failures.push({
      message: `${event.task} on ${event.host}: ${event.error}`,
      hint: event.hint,
      position: event.position,
    });
  };
  const { verdict, findings } = await runPlaybook({ ...options, check: true, terminal: undefined, emit });
  options.signal.throwIfAborted();
  if (verdict === 'failed') throw new InputError(failures);
  const differences = planDifferences(saved, findings, { skipDone });
  if (differences.length === 0) return;
  throw new IchorError([`the plan ${file} is stale, so nothing was changed:`, ...differences].join('\n  '), {
    hint: 'Save the plan again and review it. Give --plan the flags that --save-plan had.',
  });
}

const formatOf = ({ format, json }: RunFlags): NonNullable<RunFlags['format']> => format ?? (json ? 'json' : 'text');

async function reporterFor(flags: RunFlags, { playbook, inventory }: Project): Promise<Reporter> {
  const { diff = false, verbose = 0 } = flags;
  const format = formatOf(flags);
  const options = { diff, verbosity: verbose };
  if (format === 'json') return new JsonReporter(options);
  if (format === 'text') return new (await import('../../report/terminal.ts')).TerminalReporter(options);
  const subject = [basename(playbook.file), inventory.directory && shownPath(inventory.directory)]
    .filter(Boolean)
    .join(' -i ');
  return new (await import('../../report/markdown.ts')).MarkdownReporter(options, subject);
}

function terminalFor(reporter: Reporter, signal: AbortSignal): Terminal {
  const inTurn = pLimit(1);
  const put: Terminal['ask'] = (question, how) =>
    inTurn(() => reporter.still(() => ask(redactor.text(question), { ...how, signal })));
  return {
    ask: put,
    async askAbout(changes, question) {
      const { formatPlan } = await import('../../report/plan.ts');
      return put(`${formatPlan(changes, redactor)}\n${question}`);
    },
  };
}

/** `ichor run` and `ichor destroy`. Gives the exit code. */
export async function runCommand(file: string, flags: RunFlags, destroy: boolean): Promise<number> {
  refuseContradictions(flags, destroy);
  const allow = (flags.allow ?? []).flatMap(parseAllowances);
  const plan = flags.plan === undefined ? undefined : readPlan(flags.plan);
  const project = await openProject(file, { ...flags, destroy });
  checkReplaced(project, flags.replace ?? []);

  const interrupt = watchInterrupts();
  const listing = flags.listHosts || flags.listTags || flags.listTasks;
  const { close, ...outside } = await environmentOf(project, listing ? {} : flags);
  const reporter = await reporterFor(flags, project);
  const profile = flags.profile ? new Profile() : undefined;
  const options: RunOptions = {
    ...project,
    ...outside,
    check: flags.check === true || flags.savePlan !== undefined,
    destroy,
    diff: flags.diff ?? false,
    failOnDrift: flags.failOnDrift ?? false,
    forks: flags.forks ?? ansibleConfig().forks ?? DEFAULT_FORKS,
    verbosity: flags.verbose ?? 0,
    allow,
    replace: flags.replace ?? [],
    lockWaitMs: flags.lockTimeout ?? 0,
    terminal: canAsk() && formatOf(flags) === 'text' ? terminalFor(reporter, interrupt.signal) : undefined,
    signal: interrupt.signal,
    emit(event): void {
      profile?.record(event);
      if (event.event !== 'call' || options.verbosity >= 2) reporter.report(redactEvent(event, redactor));
    },
  };

  try {
    if (listing) {
      process.stdout.write(await (await import('./list.ts')).listing(options, flags));
      return EXIT.done;
    }
    options.prompted = await askVariables(options);
    if (plan) {
      await checkPlanStillHolds(plan, flags, options);
      // The rehearsal may have added hosts.
      Object.assign(options, { plan }, await openProject(file, { ...flags, destroy }, project.files));
    }
    const { verdict, findings } = await runPlaybook(options);
    if (verdict === 'interrupted') return interrupt.exitCode() ?? EXIT.failed;
    if (flags.savePlan !== undefined && verdict !== 'failed') {
      await writeAtomically(flags.savePlan, `${JSON.stringify(findings, null, 2)}\n`, 0o644);
      const deferred = [...new Set(findings.deferred.map(({ task }) => `  ${task}`))];
      const lines = deferred.length > 0 ? ['These tasks could not be planned, and may make only safe changes:'] : [];
      lines.push(...deferred, `Saved the plan. Apply it with --plan ${flags.savePlan}`);
      process.stderr.write(`${redactor.text(lines.join('\n'))}\n`);
    }
    return EXIT[verdict];
  } catch (error) {
    const code = interrupt.exitCode();
    if (code === undefined) throw error;
    return code;
  } finally {
    reporter.close();
    if (profile) process.stderr.write(`${redactor.text(profile.format())}\n`);
    await close();
  }
}
