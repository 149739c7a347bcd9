import * as z from 'zod';
import { ignoring, loadBalancers, type OpenStackReader, subnets } from '../../lib/clients/openstack/index.ts';
import { compare, IchorError, UNKNOWN } from '../../lib/sdk/index.ts';
import { loadBalancerParams } from './load-balancer/params.ts';
import { isBroken, outlineOf, readBranches, treeDifferences, wantedField } from './load-balancer/tree.ts';
import { BalancerWriter, failureOf, settled } from './load-balancer/writer.ts';
import { compareReference } from './support/fields.ts';
import { referencesTo, requireKnown, resolve } from './support/references.ts';
import { openstackResource } from './support/resource.ts';

async function checkProvider(os: OpenStackReader, provider: string): Promise<void> {
  const schema = z.object({ providers: z.array(z.object({ name: z.string() })) });
  const offered = await os.get('load-balancer', '/providers', schema).catch(ignoring(403, 404));
  const names = offered?.providers.map(({ name }) => name);
  if (!names || names.includes(provider)) return;
  throw new IchorError(`the cloud has no load balancer provider ${provider}`, { hint: `It has ${names.join(', ')}.` });
}

export default openstackResource({
  name: 'openstack.ensure-load-balancer',
  summary: 'An Octavia load balancer with its listeners, and for each a pool, a monitor and members.',
  description:
    'It takes one change at a time, and the task waits while it is busy. Removing a listener needs ' +
    '`--allow restart`. For a public address, give its `port_id` to `openstack.ensure-floating-ip`.',
  example: `- openstack.ensure-load-balancer:
    name: demo
    subnet: demo
    listeners:
      - port: 443
        members: [192.0.2.11, 192.0.2.12]
        member_port: 6443
        monitor: { type: TCP }
  register: balancer`,
  returns: {
    name: 'Its name.',
    id: 'Its id.',
    address: 'Its address on the subnet.',
    port_id: 'The port that has it.',
  },
  params: loadBalancerParams,
  kind: loadBalancers,

  settle: async (os, params, balancer) =>
    balancer.provisioning_status.startsWith('PENDING') ? settled(os, params, balancer.id) : balancer,

  async related(os, { name, subnet = UNKNOWN, provider, listeners = [] }, balancer) {
    for (const { members, allowed_cidrs } of listeners) {
      requireKnown(os, 'a member', members);
      requireKnown(os, 'allowed_cidrs', allowed_cidrs);
    }
    if (!os.ctx.resultOnly) {
      if (isBroken(balancer)) throw failureOf(name);
      if (!balancer && provider) await checkProvider(os, provider);
    }
    return {
      subnet: await resolve(os, subnets, subnet),
      presentSubnet: (await referencesTo(os, subnets, balancer?.vip_subnet_id ? [balancer.vip_subnet_id] : []))[0],
      branches: await readBranches(os, balancer),
    };
  },

  outline: ({ provider, listeners = [] }, { subnet }) => ({
    subnet: subnet.name,
    provider: provider ?? undefined,
    ...Object.fromEntries(listeners.map((listener) => [wantedField(listener), outlineOf(listener)])),
  }),

  differences: ({ provider, listeners }, balancer, { subnet, presentSubnet, branches }) => [
    ...compareReference('subnet', presentSubnet, subnet, 'fixed'),
    ...compare('provider', balancer.provider, provider ?? undefined, 'fixed'),
    ...treeDifferences(listeners, branches),
  ],

  demand: (_params, _setting, balancer) => (balancer ? undefined : { load_balancer: 1 }),
  request: ({ provider }, { subnet }) => ({ vip_subnet_id: subnet.id, provider: provider ?? undefined }),
  finish: (os, params, _setting, id) => new BalancerWriter(os, params, id).converge([], () => true),
  update: (os, params, { branches }, { id }, isDue) => new BalancerWriter(os, params, id).converge(branches, isDue),
  delete: (os, params, { id }) => new BalancerWriter(os, params, id).remove(),

  result: (_params, _setting, balancer) => ({
    id: balancer?.id ?? UNKNOWN,
    address: balancer?.vip_address ?? UNKNOWN,
    port_id: balancer?.vip_port_id ?? UNKNOWN,
  }),

  paramsOf: ({ vip_subnet_id, id }) => ({ subnet: vip_subnet_id ?? id }),
});
