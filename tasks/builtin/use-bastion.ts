import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { guestProxy, openSocket } from '../../lib/clients/http/index.ts';
import { LoginRefused, type SshConnection, sshConnection, targetDestination } from '../../lib/clients/ssh/index.ts';
import { type Forwarder, proxyThrough } from '../../lib/clients/ssh/proxy.ts';
import { defineTask, NotYet, oneOrMany, type ReadContext, timeLimit, UNKNOWN } from '../../lib/sdk/index.ts';

function isWithin(host: string, cidrs: readonly string[]): boolean {
  if (!ipaddr.isValid(host)) return false;
  const address = ipaddr.parse(host);
  return cidrs
    .map((cidr) => ipaddr.parseCIDR(cidr))
    .some((range) => range[0].kind() === address.kind() && address.match(range));
}

/** Undefined while the bastion's address is not known. */
async function loginTo(ctx: ReadContext): Promise<SshConnection | undefined> {
  try {
    return await sshConnection(ctx, await targetDestination(ctx));
  } catch (error) {
    if (error instanceof NotYet) return undefined;
    throw error;
  }
}

export default defineTask({
  name: 'use-bastion',
  summary: 'Later tasks reach the machines in these networks through this host, over SSH.',
  description:
    'It sets `guest_proxy` to a tunnel that lasts for the run, also when tags or a limit leave the task out. Other ' +
    'addresses are reached as before. While the bastion is missing, those in `cidrs` are not dialled at all, since ' +
    'on your own network they may be other machines.',
  example: `- use-bastion: { cidrs: [192.0.2.0/24] }
  delegate_to: bastion`,
  params: z.strictObject({
    cidrs: oneOrMany(z.union([z.cidrv4(), z.cidrv6()], 'must be a network like 192.0.2.0/24')).describe(
      'The networks behind it.',
    ),
    timeout: timeLimit.default(600).describe('Seconds to wait for a login.'),
  }),
  lifetime: 'inside',
  id: (_params, ctx) => `bastion ${ctx.target.name}`,

  async observe(_params, ctx) {
    if (!(await loginTo(ctx))) throw new NotYet(`the address of ${ctx.target.name} is not known yet`);
  },

  plan: () => [],
  async apply() {},

  async ready({ timeout }, _actual, ctx) {
    const connection = await sshConnection(ctx, await targetDestination(ctx));
    const logIn = (): Promise<void> =>
      connection.connect().catch((error: unknown) => {
        // A new machine installs its keys while it boots.
        throw error instanceof LoginRefused ? new NotYet(error.message, { hint: error.hint }) : error;
      });
    const hint = 'Check that its firewall admits port 22 from your address.';
    await ctx.waitFor(`a login to ${ctx.target.name}`, logIn, { timeoutMs: timeout * 1000, hint });
    return undefined;
  },

  async provide({ cidrs }, ctx) {
    const { name } = ctx.target;
    const connection = await loginTo(ctx);
    // A dry run goes on, to plan what it can. A real one would only wait for machines that it cannot reach.
    if (!connection && !ctx.check) return { guest_proxy: UNKNOWN };
    const earlier = await guestProxy(ctx);
    const forward: Forwarder['forward'] = async (host, port) => {
      if (!isWithin(host, cidrs)) return openSocket({ host, port, proxy: earlier });
      if (!connection) throw new NotYet(`the bastion ${name} is not there yet`);
      return connection.forward(host, port);
    };
    const { url } = await ctx.shared(
      `bastion ${name} ${cidrs}`,
      () => proxyThrough({ forward }),
      (tunnel) => tunnel.close(),
    );
    ctx.redact(new URL(url).password);
    return { guest_proxy: url };
  },
});
