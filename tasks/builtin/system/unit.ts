// What `systemd` and `service` share.
import { z } from 'zod';
import { readHost, sh, writeHost } from '../../../lib/clients/host/index.ts';
import type { Change, HandOver, ReadContext, TaskDefinition } from '../../../lib/sdk/index.ts';
import { flag, IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { text } from '../support/params.ts';

export const unitName = text.refine((name) => /^[^\s*?[\]]+$/.test(name), 'it must name one unit, with no pattern');
export const unitState = z
  .enum(['started', 'stopped', 'restarted', 'reloaded'])
  .optional()
  .describe('`restarted` and `reloaded` are a change on every run, and start what is stopped.');
export const unitEnabled = flag.optional().describe('Whether it starts at boot.');

export interface UnitParams {
  name?: string;
  state?: z.output<typeof unitState>;
  enabled?: boolean;
  masked?: boolean;
  scope?: 'system' | 'user' | 'global';
  force?: boolean;
  no_block?: boolean;
  daemon_reload?: boolean;
  daemon_reexec?: boolean;
}

interface Unit {
  host: string;
  /** What `systemctl show` says. Undefined until the manager has been reloaded, if that is asked for. */
  status?: Record<string, string>;
  /** What `systemctl is-enabled` says. */
  atBoot?: string;
  done?: Done;
}

interface Done {
  /** As in Ansible, the result has the status from before the change. */
  before?: Unit['status'];
  /** A unit that has been started may well have ended since. */
  ran?: boolean;
}

const NO_SYSTEMD = 45;
/** Only the unit knows how long it may take to start. */
const JOB = { timeoutMs: 3_600_000 };
/** What a cluster's node cannot be without. */
const VITAL =
  /^(k3s|rke2|kubelet|containerd|etcd|networking|systemd-networkd|NetworkManager)(-agent|-server)?(\.service)?$/;

function systemctl({ scope = 'system' }: UnitParams, ...args: string[]): string {
  const runtime = scope === 'user' ? `XDG_RUNTIME_DIR=\${XDG_RUNTIME_DIR:-/run/user/$(id -u)} ` : '';
  return runtime + sh`systemctl ${[`--${scope}`, ...args]}`;
}

async function observe(
  wanted: UnitParams,
  ctx: ReadContext,
  done: Done | undefined,
  otherwise?: HandOver,
): Promise<Unit> {
  const { name, scope, enabled, state, masked } = wanted;
  const host = await readHost(ctx);
  if ((wanted.daemon_reload || wanted.daemon_reexec) && !done && !ctx.check) return { host: host.name };
  if (name === undefined) return { host: host.name, status: {} };
  const script = [
    otherwise && `[ -d /run/systemd/system ] || exit ${NO_SYSTEMD}`,
    (enabled !== undefined || scope === 'global') &&
      `printf IsEnabled=; ${systemctl(wanted, 'is-enabled', '--', name)} 2>/dev/null; echo`,
    scope !== 'global' && systemctl(wanted, 'show', '--', name),
  ];
  const { exitCode, stdout, stderr } = await host.run(script.filter(Boolean).join('\n'));
  if (exitCode === NO_SYSTEMD) throw otherwise;
  if (exitCode !== 0) throw new IchorError(`cannot look at ${name} on ${host.name}: ${stderr.trim()}`);
  const { IsEnabled: said, ...status } = Object.fromEntries(
    [...stdout.matchAll(/^(\w+)=(.*)$/gm)].map(([, key = '', value = '']) => [key, value.trim()]),
  );
  if (status.LoadState === 'not-found' && (state !== undefined || enabled !== undefined || masked === undefined)) {
    throw new NotYet(`Could not find the requested service ${name}: host`);
  }
  return { host: host.name, status, atBoot: said === 'alias' ? status.UnitFileState : said, done };
}

function plan({ name = '', state, enabled, masked }: UnitParams, { host, status, atBoot = '', done }: Unit): Change[] {
  if (!status) return [];
  const resource = `service ${name} on ${host}`;
  const differences = (field: string, from: unknown, to: unknown): Change[] =>
    to === undefined || from === to ? [] : [{ action: 'update', resource, field, from, to, risk: 'safe' }];
  // A unit with no [Install] section can be neither enabled nor disabled.
  const isEnabled = /^(static|indirect|generated|transient)$/.test(atBoot) ? enabled : atBoot === 'enabled';
  const isUp = ['active', 'activating', 'reloading'].includes(status.ActiveState ?? '');
  const now = isUp || (state === 'stopped' && status.ActiveState === 'deactivating') ? 'started' : 'stopped';
  const ifGuarded: Change['ifGuarded'] = {
    risk: 'restart',
    machine: host,
    ...(state === 'stopped' && { staysDown: true }),
  };
  const interrupts = isUp && VITAL.test(name) && (state === 'stopped' || state === 'restarted');
  return [
    ...differences('masked', status.LoadState === 'masked', masked),
    ...differences('enabled', isEnabled, enabled),
    ...differences('state', now, done?.ran ? undefined : state).map((change) =>
      interrupts ? { ...change, ifGuarded } : change,
    ),
  ];
}

function verbFor({ field, from, to }: Change): string {
  if (field === 'masked') return to ? 'mask' : 'unmask';
  if (field === 'enabled') return to ? 'enable' : 'disable';
  if (to === 'stopped') return 'stop';
  return from === 'stopped' ? 'start' : to === 'reloaded' ? 'reload' : 'restart';
}

/** The working part of a task for one unit. `otherwise` is thrown on a host without systemd. */
export function unitTask<Params extends UnitParams>(
  otherwise?: (host: string) => HandOver,
): Pick<
  TaskDefinition<Params, Unit, Done>,
  'id' | 'observe' | 'upkeep' | 'plan' | 'apply' | 'result' | 'returns' | 'accumulates'
> {
  return {
    returns: {
      status: 'What `systemctl show` said before the change.',
      state: '`started` or `stopped`, if it was given.',
      enabled: 'If it was given.',
    },
    accumulates: true,
    id: ({ name = 'manager' }, ctx) => `service ${name} on ${ctx.target.name}`,
    observe: (wanted, ctx, done) => observe(wanted, ctx, done, otherwise?.(ctx.target.name)),
    upkeep(wanted, { status }) {
      if (status) return undefined;
      const verbs = [
        ...(wanted.daemon_reload ? ['daemon-reload'] : []),
        ...(wanted.daemon_reexec ? ['daemon-reexec'] : []),
      ];
      return async (ctx) => {
        await (await writeHost(ctx)).output(
          'reload systemd',
          verbs.map((verb) => systemctl(wanted, verb)).join(' && '),
        );
        return {};
      };
    },
    plan,
    async apply(wanted, { actual, changes }, ctx) {
      const host = await writeHost(ctx);
      const { name = '', force, no_block } = wanted;
      const options = [...(force ? ['--force'] : []), ...(no_block ? ['--no-block'] : [])];
      for (const verb of changes.map(verbFor))
        await host.output(`${verb} ${name}`, systemctl(wanted, ...options, verb, '--', name), JOB);
      return {
        before: actual.done?.before ?? actual.status,
        ran: actual.done?.ran || changes.some(({ field }) => field === 'state'),
      };
    },
    result: ({ name = null, state, enabled }, { status }, _unapplied, done) => ({
      name,
      status: done?.before ?? status,
      ...(enabled !== undefined && { enabled }),
      ...(state && { state: state === 'stopped' ? state : 'started' }),
    }),
  };
}
