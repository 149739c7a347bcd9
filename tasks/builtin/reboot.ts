import { z } from 'zod';
import type { HostReader, HostWriter, RunResult } from '../../lib/clients/host/index.ts';
import { HostTimeout, hangUp, isLocal, readHost, sh, writeHost } from '../../lib/clients/host/index.ts';
import { ConnectionLost } from '../../lib/clients/ssh/errors.ts';
import { HostKeyRefused } from '../../lib/clients/ssh/index.ts';
import type { ReadContext } from '../../lib/sdk/index.ts';
import { defineTask, IchorError, NotYet, seconds, timeLimit } from '../../lib/sdk/index.ts';
import { AS_ADMINISTRATOR } from './support/command.ts';
import { commaList, text } from './support/params.ts';
import { stopwatch } from './support/timing.ts';
import { pause } from './support/waiting.ts';

const params = z.strictObject({
  reboot_timeout: timeLimit
    .default(600)
    .describe('The most seconds to wait for the host to come back, and again for `test_command`.'),
  connect_timeout: timeLimit.default(10).describe('The most seconds for one try.'),
  pre_reboot_delay: seconds.default(0).describe('Seconds of warning for its users, rounded down to minutes.'),
  post_reboot_delay: seconds.default(0).describe('Seconds to wait before the first try.'),
  test_command: text.default('whoami').describe('It is back once this succeeds.'),
  msg: text.default('Reboot initiated by Ansible').describe('The warning.'),
  reboot_command: text.optional().describe('What restarts it. Default: `shutdown -r`.'),
  boot_time_command: text.default('cat /proc/sys/kernel/random/boot_id').describe('What tells one boot from another.'),
  search_paths: commaList.default([]).describe('Further folders in which the command is sought.'),
});

type Params = z.output<typeof params>;

interface Boot {
  host: string;
  id: string;
  /** Once it has restarted: how many seconds that took. */
  elapsed?: number;
}

async function shutDown(host: HostWriter, wanted: Params): Promise<void> {
  const minutes = `+${Math.floor(wanted.pre_reboot_delay / 60)}`;
  const usual = sh`if command -v shutdown >/dev/null; then shutdown -r ${minutes} ${wanted.msg}; else reboot; fi`;
  const script = `${AS_ADMINISTRATOR}${sh`PATH=${wanted.search_paths.map((folder) => `${folder}:`).join('')}$PATH`}\n${wanted.reboot_command ?? usual}`;
  // The restart may well take the connection, or the command, along.
  const { exitCode = 0, stderr = '' } = await host
    .run(script, { timeoutMs: 60_000 })
    .catch((error: unknown): Partial<RunResult> => {
      if (error instanceof ConnectionLost || error instanceof HostTimeout) return {};
      throw error;
    });
  if (exitCode > 0 && exitCode < 128)
    throw new IchorError(`cannot restart ${host.name}: ${stderr.trim()}`, {
      hint: 'If this needs root, set become: true.',
    });
}

async function awaitReturn(host: HostReader, former: string, wanted: Params, ctx: ReadContext): Promise<void> {
  const attempt = async (command: string): Promise<string> => {
    // A connection to a host that has gone says nothing, for a long time.
    await hangUp(ctx);
    return host
      .output('run a command', command, { timeoutMs: wanted.connect_timeout * 1000 })
      .catch((error: unknown) => {
        throw error instanceof IchorError && !(error instanceof HostKeyRefused) ? new NotYet(error.message) : error;
      });
  };
  const wait = { timeoutMs: wanted.reboot_timeout * 1000, maxIntervalMs: 2000, hint: "Look at the machine's console." };
  const hasRestarted = async (): Promise<void> => {
    if ([former, ''].includes(await attempt(wanted.boot_time_command))) throw new NotYet('it has not restarted yet');
  };
  await ctx.waitFor(`${host.name} to restart`, hasRestarted, wait);
  await ctx.waitFor(`test_command to succeed on ${host.name}`, () => attempt(wanted.test_command), wait);
}

export default defineTask<Params, Boot, number>({
  name: 'reboot',
  summary: 'Restarts the host, and waits until it is back.',
  description:
    'It is a change on every run, so use it as a handler or with `when`. A node of a cluster that the same playbook ' +
    'builds needs `--allow restart`, and goes down as for any other restart: one at a time, drained, and only if etcd can spare it.',
  example: '- reboot:\n    reboot_timeout: 900\n  when: kernel is changed',
  returns: { rebooted: 'True.', elapsed: 'How many seconds it took.' },
  params,
  aliases: { reboot_timeout_sec: 'reboot_timeout', connect_timeout_sec: 'connect_timeout' },
  accumulates: true,
  id: (_params, ctx) => `boot of ${ctx.target.name}`,
  async observe({ boot_time_command }, ctx, elapsed) {
    if (await isLocal(ctx))
      throw new IchorError('reboot would restart the machine that ichor runs on', { hint: 'Reach the host over SSH.' });
    const host = await readHost(ctx);
    return { host: host.name, id: await host.output('tell when it started', boot_time_command), elapsed };
  },
  plan(_params, { host, elapsed }) {
    const ifGuarded = { risk: 'restart', machine: host, inPlace: false } as const;
    return elapsed === undefined
      ? [{ action: 'update', resource: `host ${host}`, field: 'boot', to: 'a new one', risk: 'safe', ifGuarded }]
      : [];
  },
  async apply(wanted, { actual }, ctx) {
    const [host, stop] = [await writeHost(ctx), stopwatch()];
    await shutDown(host, wanted);
    await pause(ctx, wanted.post_reboot_delay);
    await awaitReturn(host, actual.id, wanted, ctx);
    return stop().elapsed;
  },
  result: (_params, { elapsed = 0 }) => ({ rebooted: true, elapsed }),
});
