import { dirname } from 'node:path';
import { helmProgram, locateProgram, type Program, talosctlFor } from '../../clients/programs/index.ts';
import { type ProxmoxReader, readSettings } from '../../clients/proxmox/index.ts';
import { checkAccess } from '../../doctor/access.ts';
import { type Finding, Findings } from '../../doctor/findings.ts';
import { checkResources } from '../../doctor/resources.ts';
import { surveyPlaybook, type Use } from '../../doctor/survey.ts';
import { Run } from '../../engine/run-state.ts';
import { openSurroundings } from '../../project/environment.ts';
import { openProject } from '../../project/project.ts';
import { redactor } from '../../project/redactor.ts';
import { paintFor, withoutControls } from '../../report/style.ts';
import type { ReadContext } from '../../sdk/index.ts';
import { WITHOUT_RUN_FLAGS } from '../defaults.ts';
import { EXIT } from '../exit-codes.ts';
import type { ConnectionFlags, ProjectFlags, SelectionFlags } from '../flags.ts';
import { watchInterrupts } from '../interrupt.ts';

const ACCESS_TASKS = new Set(['ensure-role', 'ensure-user', 'ensure-acl', 'ensure-token']);
const RESOURCE_TASKS = new Set(['ensure-iso', 'ensure-template', 'ensure-vm', 'ensure-pool']);

function show({ level, topic, message, hint }: Finding): void {
  const paint = paintFor(process.stdout);
  const colour = { ok: paint.green, warning: paint.yellow, problem: paint.red }[level];
  const text = withoutControls(redactor.text([message, hint].filter(Boolean).join('\n')));
  const head = `${level.padEnd(8)} ${topic.padEnd(12)}`;
  process.stdout.write(`${colour(head)}${text.replaceAll('\n', `\n${' '.repeat(head.length)}`)}\n`);
}

async function checkProxmox(findings: Findings, uses: readonly Use[]): Promise<void> {
  const plan = {
    managesAccess: uses.some(({ task }) => ACCESS_TASKS.has(task)),
    makesToken: uses.some(({ task }) => task === 'ensure-token'),
  };
  const readers = new Map<string, ProxmoxReader | undefined>();
  for (const use of uses.filter(({ task }) => ACCESS_TASKS.has(task) || RESOURCE_TASKS.has(task))) {
    const settings = await findings.attempt('connection', () => readSettings(use.ctx));
    if (!settings) continue;
    const key = JSON.stringify(settings);
    if (!readers.has(key)) readers.set(key, await checkAccess(findings, use.ctx, plan));
    const pve = readers.get(key);
    if (pve && RESOURCE_TASKS.has(use.task)) await checkResources(findings, pve, use);
  }
}

async function programFor({ task, args, ctx }: Use): Promise<Program | undefined> {
  if (task.includes('helm')) return helmProgram(ctx.env);
  if (!task.includes('talos')) return undefined;
  const version = typeof args.version === 'string' ? args.version : await ctx.vars.get('talos_version');
  return typeof version === 'string' ? talosctlFor(version, ctx.env) : undefined;
}

async function checkProgram(findings: Findings, ctx: ReadContext, program: Program): Promise<void> {
  const found = await locateProgram(ctx, program);
  if (found) return findings.add('ok', 'programs', `${program.name} ${found.version} is at ${found.path}`);
  const hint = `The first run downloads it. Without internet access, put it on PATH or set ${program.name}_path.`;
  findings.add('warning', 'programs', `${program.name} ${program.wanted} is not installed`, hint);
}

async function examine(run: Run, findings: Findings): Promise<void> {
  const uses = await surveyPlaybook(run, findings);
  await checkProxmox(findings, uses);
  findings.add('ok', 'programs', `Node ${process.version}`);
  for (const use of uses) {
    await findings.attempt('programs', async () => {
      const program = await programFor(use);
      if (program) await checkProgram(findings, use.ctx, program);
    });
  }
  if (uses.some(({ task }) => ACCESS_TASKS.has(task) || RESOURCE_TASKS.has(task))) return;
  findings.add(
    'warning',
    'playbook',
    'has no Proxmox task, so no server was asked',
    'A run with --check goes further.',
  );
}

/** `ichor doctor`: checks what a playbook needs, and changes nothing. Gives the exit code. */
export async function doctorCommand(
  file: string,
  flags: ProjectFlags & SelectionFlags & ConnectionFlags,
): Promise<number> {
  const project = await openProject(file, flags);
  const interrupt = watchInterrupts();
  const home = project.inventory.directory ?? dirname(project.playbook.file);
  const { close, ...outside } = await openSurroundings(flags, home);
  const findings = new Findings((finding) => interrupt.signal.aborted || show(finding));
  const run = new Run({
    ...project,
    ...outside,
    ...WITHOUT_RUN_FLAGS,
    check: true,
    signal: interrupt.signal,
    emit(event): void {
      if (event.event === 'warning') findings.add('warning', 'run', event.message);
    },
  });
  try {
    await examine(run, findings);
  } finally {
    await run.close();
    await close();
  }
  const interrupted = interrupt.exitCode();
  if (interrupted !== undefined) return interrupted;
  const problems = findings.count('problem');
  process.stdout.write(`\n${problems || 'No'} problem${problems === 1 ? '' : 's'} found. Nothing was changed.\n`);
  return problems > 0 ? EXIT.failed : EXIT.done;
}
