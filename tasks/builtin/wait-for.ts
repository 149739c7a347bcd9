import * as z from 'zod';
import { type HostReader, readHost } from '../../lib/clients/host/index.ts';
import { greetingOf } from '../../lib/clients/host/network.ts';
import { type ActionResult, defineAction, NotYet, numeric, type ReadContext, seconds } from '../../lib/sdk/index.ts';
import { inspect } from './files/inspect.ts';
import { given, path, regularExpression, text } from './support/params.ts';
import { pause, poll, waitParams } from './support/waiting.ts';

const params = z
  .strictObject({
    host: text.default('127.0.0.1').describe("The address, as the task's host sees it."),
    port: numeric(z.int().min(1).max(65535)).optional().describe('The TCP port to wait for.'),
    path: path.optional().describe('The file to wait for.'),
    state: z
      .enum(['started', 'present', 'stopped', 'absent'])
      .default('started')
      .describe('`stopped` and `absent` wait for the port, the file or the match to go.'),
    search_regex: regularExpression.optional().describe('What the file must hold, or the port must say.'),
    timeout: seconds.default(300).describe('The most seconds to wait. With no port or path, how long to sleep.'),
    msg: text.optional().describe('The message if time runs out.'),
    ...waitParams,
  })
  .refine(({ port, path: file }) => given(port, file) < 2, 'give port or path, not both');

type Params = z.output<typeof params>;

/** What the file holds or the port says, or undefined if it is not there. */
async function sample(wanted: Params, host: HostReader, ctx: ReadContext): Promise<string | undefined> {
  const { port, search_regex: until } = wanted;
  if (port !== undefined)
    return greetingOf(ctx, wanted.host, port, { timeoutMs: wanted.connect_timeout * 1000, until });
  const found = await inspect(host, wanted.path ?? '', { follow: true });
  return found.stat && (until ? (await host.readFile(found.path))?.toString() : '');
}

async function attempt(wanted: Params, host: HostReader, ctx: ReadContext): Promise<ActionResult> {
  const seen = await sample(wanted, host, ctx);
  const match = seen === undefined ? null : (wanted.search_regex ?? /^/).exec(seen);
  const toGo = wanted.state === 'stopped' || wanted.state === 'absent';
  if (toGo && match) throw new NotYet('it is still there');
  if (!toGo && !match) throw new NotYet(seen === undefined ? 'it is not there' : 'nothing matches search_regex');
  return { match_groups: match?.slice(1).map((group) => group ?? null) ?? [], match_groupdict: { ...match?.groups } };
}

export default defineAction({
  name: 'wait_for',
  summary: 'Waits for a port or a file, as the host sees them.',
  description: 'To look from the controller, add `delegate_to: localhost`. A dry run skips it.',
  example: '- wait_for:\n    host: 192.0.2.11\n    port: 22\n    search_regex: OpenSSH\n  delegate_to: localhost',
  returns: {
    elapsed: 'How many seconds it took.',
    match_groups: 'The groups that `search_regex` matched.',
    match_groupdict: 'Those with names.',
  },
  params,
  affects: 'nothing',
  async run(wanted, ctx) {
    const { port, path: file, state, timeout, delay } = wanted;
    const asked = { state, port: port ?? null, path: file ?? null, search_regex: wanted.search_regex?.written ?? null };
    if (given(port, file) === 0) {
      await pause(ctx, delay + timeout);
      return { ...asked, elapsed: Math.floor(delay + timeout), match_groups: [], match_groupdict: {} };
    }
    const host = await readHost(ctx);
    const result = await poll(ctx, file ?? `${wanted.host}:${port}`, wanted, () => attempt(wanted, host, ctx));
    return { ...asked, ...result, ...(result.failed && { msg: wanted.msg ?? result.msg }) };
  },
});
