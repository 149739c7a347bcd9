import * as z from 'zod';
import { networks, ports, subnets } from '../../lib/clients/openstack/index.ts';
import { compare, numeric, presence, UNKNOWN } from '../../lib/sdk/index.ts';
import { resourceName } from './support/params.ts';
import { openstackResource } from './support/resource.ts';
import { stayingHolders, stayingWhere } from './support/users.ts';

export default openstackResource({
  name: 'openstack.ensure-network',
  summary: 'A network of the project.',
  description: 'It is removed only when nothing else is on it.',
  example: `- openstack.ensure-network: { name: demo }
  register: network`,
  returns: { name: 'Its name.', id: 'Its id.' },
  params: z.strictObject({
    name: resourceName.describe("The network's name."),
    mtu: numeric(z.int().min(68)).optional().describe("Its MTU. Default: the cloud's."),
    state: presence,
  }),
  kind: networks,

  related: async () => undefined,
  outline: ({ mtu }) => ({ mtu }),
  differences: ({ mtu }, item) => compare('mtu', item.mtu, mtu),
  demand: (_params, _setting, item) => (item ? undefined : { network: 1 }),
  request: ({ mtu }) => ({ mtu }),

  async update(os, { mtu }, _setting, { id }, isDue) {
    if (isDue('mtu')) await os.update(networks, id, { mtu });
  },

  result: (_params, _setting, item) => ({ id: item?.id ?? UNKNOWN }),

  usedBy: async (os, _params, { id }) => [
    ...(await stayingWhere(os, subnets, ({ network_id }) => network_id === id)),
    ...(await stayingHolders(os, await os.list(ports, { network_id: id }))),
  ],
});
