import * as z from 'zod';
import { networks, subnets } from '../../lib/clients/openstack/index.ts';
import { compare, flag, presence, UNKNOWN } from '../../lib/sdk/index.ts';
import { cidr } from '../shared/security-rules.ts';
import { compareReference } from './support/fields.ts';
import { address, reference, requiring, resourceName } from './support/params.ts';
import { referencesTo, resolve } from './support/references.ts';
import { openstackResource } from './support/resource.ts';
import { portsOnSubnet, stayingHolders } from './support/users.ts';

const params = z
  .strictObject({
    name: resourceName.describe("The subnet's name."),
    network: reference.optional().describe('Its network, by name or id. Required, and fixed once it is made.'),
    cidr: cidr.optional().describe('Its addresses, such as 192.0.2.0/24. Required, and fixed once it is made.'),
    nameservers: z.array(address).optional().describe('The DNS servers that DHCP hands out, in order.'),
    gateway: address.nullish().describe('The default route. Default: the first address. Null for none.'),
    dhcp: flag.optional().describe('Whether it has DHCP. Default: yes.'),
    state: presence,
  })
  .superRefine(requiring('network', 'cidr'));

export default openstackResource({
  name: 'openstack.ensure-subnet',
  summary: 'A range of addresses on a network.',
  description: 'It is removed only when nothing else has an address in it.',
  example: `- openstack.ensure-subnet:
    name: demo
    network: demo
    cidr: 192.0.2.0/24
    nameservers: [198.18.0.53]
  register: subnet`,
  returns: { name: 'Its name.', id: 'Its id.' },
  params,
  kind: subnets,

  related: async (os, { network = UNKNOWN }, item) => ({
    network: await resolve(os, networks, network),
    present: (await referencesTo(os, networks, item ? [item.network_id] : []))[0],
  }),

  outline: ({ cidr, nameservers, gateway, dhcp }, { network }) => ({
    network: network.name,
    ...{ cidr, nameservers, gateway, dhcp },
  }),

  differences: ({ cidr, nameservers, gateway, dhcp }, item, { network, present }) => [
    ...compareReference('network', present, network, 'fixed'),
    ...compare('cidr', item.cidr, cidr, 'fixed'),
    ...compare('nameservers', item.dns_nameservers, nameservers),
    ...compare('gateway', item.gateway_ip ?? null, gateway, item.gateway_ip ? 'restart' : 'safe'),
    // Without DHCP, servers lose their addresses when their leases end.
    ...compare('dhcp', item.enable_dhcp, dhcp, dhcp ? 'safe' : 'restart'),
  ],

  demand: (_params, _setting, item) => (item ? undefined : { subnet: 1 }),

  request: ({ cidr, nameservers, gateway, dhcp }, { network }) => ({
    network_id: network.id,
    cidr,
    ip_version: cidr?.includes(':') ? 6 : 4,
    dns_nameservers: nameservers,
    gateway_ip: gateway,
    enable_dhcp: dhcp,
  }),

  async update(os, { nameservers, gateway, dhcp }, _setting, { id }, isDue) {
    if (isDue('nameservers')) await os.update(subnets, id, { dns_nameservers: nameservers });
    if (isDue('gateway')) await os.update(subnets, id, { gateway_ip: gateway });
    if (isDue('dhcp')) await os.update(subnets, id, { enable_dhcp: dhcp });
  },

  result: (_params, _setting, item) => ({ id: item?.id ?? UNKNOWN }),
  usedBy: async (os, _params, { id }) => stayingHolders(os, await portsOnSubnet(os, id)),
  paramsOf: ({ network_id, cidr }) => ({ network: network_id, cidr }),
});
