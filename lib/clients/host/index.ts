// Runs things on a task's target: on the controller, or over SSH. The host needs only POSIX sh and its usual tools.
import * as z from 'zod';
import { flag, IchorError, type ReadContext, type WriteContext } from '../../sdk/index.ts';
import { type SshDestination, sshConnection, targetDestination } from '../ssh/index.ts';
import { textVariable } from '../ssh/variables.ts';
import type { Session } from './execute.ts';
import type { Become } from './framing.ts';
import { HostReader, HostWriter } from './host.ts';
import { localTransport } from './local.ts';
import type { Transport } from './transport.ts';

export { HostTimeout } from './execute.ts';
export { ABSENT_FUNCTION, type HostReader, type HostWriter, type RunResult } from './host.ts';
export { expandedPath, globPattern, quote, quoteIfNeeded, sh } from './quote.ts';

const LOCAL_NAMES = ['localhost', '127.0.0.1', '::1'];
const SSH_CONNECTIONS = ['ssh', 'smart', 'paramiko', 'paramiko_ssh'];

const becomeVariables = z.object({
  ansible_become: flag.optional(),
  ansible_become_user: textVariable,
  ansible_become_method: textVariable,
  ansible_become_flags: textVariable,
  ansible_become_exe: textVariable,
  ansible_become_password: textVariable,
  ansible_become_pass: textVariable,
  ansible_sudo_pass: textVariable,
});

async function becomeOf(ctx: ReadContext, wanted: boolean | undefined): Promise<Become | undefined> {
  const vars = await ctx.target.vars.read(becomeVariables);
  if (!(vars.ansible_become ?? ctx.target.become ?? wanted)) return undefined;
  if (!/^(ansible\.builtin\.)?sudo$/.test(vars.ansible_become_method ?? 'sudo')) {
    throw new IchorError(`ansible_become_method ${vars.ansible_become_method} is not supported`, { hint: 'Use sudo.' });
  }
  for (const name of ['ansible_become_flags', 'ansible_become_exe'] as const) {
    if (vars[name]) throw new IchorError(`${name} is not supported`, { hint: 'Unset it.' });
  }
  const password = vars.ansible_become_password ?? vars.ansible_become_pass ?? vars.ansible_sudo_pass;
  if (password !== undefined) ctx.redact(password);
  if (password?.includes('\n')) {
    throw new IchorError('the become password holds a newline', { hint: 'Pass it through the trim filter.' });
  }
  return { user: vars.ansible_become_user ?? ctx.target.becomeUser ?? 'root', password };
}

/** Whether the task's target is the controller itself. */
export async function isLocal({ target }: ReadContext): Promise<boolean> {
  const written = (await target.vars.get('ansible_connection')) ?? target.connection;
  if (written === undefined) {
    if (!LOCAL_NAMES.includes(target.name)) return false;
    const elsewhere = await Promise.all(['ansible_host', 'ansible_port'].map((name) => target.vars.get(name)));
    return elsewhere.every((value) => value === undefined || value === target.name);
  }
  const connection = String(written).replace(/^ansible\.builtin\./, '');
  if (connection === 'local' || SSH_CONNECTIONS.includes(connection)) return connection === 'local';
  throw new IchorError(`the connection "${connection}" is not supported`, { hint: 'Use ssh or local.' });
}

export interface HostOptions {
  /** Whether to use sudo when neither the playbook nor the inventory says. */
  become?: boolean;
  /** Where to act instead of on the task's target, whose `become` then does not apply. */
  at?: SshDestination | 'controller';
  /** Another of the cluster's machines, which is logged in to as the target would be. */
  sibling?: { name: string; host: string; machineId?: string };
}

async function sshTransport(ctx: ReadContext, destination: SshDestination): Promise<Transport> {
  const connection = await sshConnection(ctx, destination);
  return {
    local: false,
    async start(line) {
      if (ctx.check) connection.throwIfSilent();
      return connection.start(line);
    },
  };
}

async function sessionOf(ctx: ReadContext, { become, at, sibling }: HostOptions): Promise<Session> {
  if (at === 'controller') {
    return { name: 'the controller', transport: await localTransport(ctx), environment: ctx.target.environment };
  }
  if (at) {
    const transport = await sshTransport(ctx, at);
    return { name: at.host, transport, become: become ? { user: 'root' } : undefined, environment: {} };
  }
  const { name, environment } = ctx.target;
  if (sibling) {
    const own = await targetDestination(ctx);
    // Its key must be known by the name under which its own tasks know it.
    const destination = { ...own, host: sibling.host, machineId: own.machineId && sibling.machineId };
    const transport = await sshTransport(ctx, destination);
    return { name: sibling.name, transport, become: await becomeOf(ctx, become), environment };
  }
  const transport = await ((await isLocal(ctx))
    ? localTransport(ctx)
    : sshTransport(ctx, await targetDestination(ctx)));
  return { name, transport, become: await becomeOf(ctx, become), environment };
}

/** The task's target, to look at. It connects when first used. */
export async function readHost(ctx: ReadContext, options: HostOptions = {}): Promise<HostReader> {
  return new HostReader(ctx, await sessionOf(ctx, options));
}

export async function writeHost(ctx: WriteContext, options: HostOptions = {}): Promise<HostWriter> {
  if (!options.at && !options.sibling) await ctx.keepFacts();
  return new HostWriter(ctx, await sessionOf(ctx, options));
}

/** The next command logs in afresh, and so sees its user's new groups. */
export async function hangUp(ctx: ReadContext): Promise<void> {
  if (!(await isLocal(ctx))) (await sshConnection(ctx, await targetDestination(ctx))).hangUp();
}
