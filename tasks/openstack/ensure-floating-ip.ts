import * as z from 'zod';
import { floatingIps, networks, ports } from '../../lib/clients/openstack/index.ts';
import { compare, IchorError, isUnknown, presence, UNKNOWN } from '../../lib/sdk/index.ts';
import { compareReference } from './support/fields.ts';
import { markOn, nameOf, writeMark } from './support/ownership.ts';
import { address, reference, requiring, resourceName } from './support/params.ts';
import { externalNetwork, floatingIpOf, referencesTo, resolve } from './support/references.ts';
import { openstackResource } from './support/resource.ts';

const params = z
  .strictObject({
    name: resourceName.describe('A name, which is kept in its description.'),
    network: reference.optional().describe('The external network, by name or id. Required, and fixed once it is made.'),
    port: reference.nullish().describe('The port to which it leads, by name or id. Null for none.'),
    address: address.optional().describe('An address that the project already has, to be adopted. Default: a new one.'),
    state: presence,
  })
  .superRefine(requiring('network'));

export default openstackResource({
  name: 'openstack.ensure-floating-ip',
  summary: 'A public address for the port of a server or of a load balancer.',
  description:
    "A router must join the port's subnet to the external network. Taking the address from a port needs " +
    '`--allow restart`. Removing it gives the address back to the cloud, also if it was adopted.',
  example: `- openstack.ensure-floating-ip:
    name: server-0
    network: public
    port: server-0
  register: floating_ip`,
  returns: { name: 'Its name.', id: 'Its id.', address: 'The address. Unknown until it leads to the port.' },
  params,
  defaultsFrom: { name: 'inventory_hostname' },
  kind: floatingIps,

  matches({ name, address, port }, all, mark) {
    const ours = all.filter((item) => markOn(floatingIps, item, mark) === mark);
    const named = ours.filter((item) => nameOf(floatingIps, item) === name);
    if (named.length > 0) return named;
    // A port takes only one, so the one that it has is the one that is meant.
    return all.filter((item) => (address ? item.floating_ip_address === address : !!port && item.port_id === port));
  },

  async related(os, { network = UNKNOWN, port: given, address }, item) {
    if (address && !item && !os.ctx.resultOnly) {
      throw new IchorError(`the project does not have the floating IP ${address}`, {
        hint: 'Only the operator can choose an address. Leave it out, and the cloud gives one.',
      });
    }
    const port = given === null || given === undefined ? given : await resolve(os, ports, given);
    return {
      network: await externalNetwork(os, network),
      presentNetwork: (await referencesTo(os, networks, item ? [item.floating_network_id] : []))[0],
      port,
      presentPort: (await referencesTo(os, ports, item?.port_id ? [item.port_id] : []))[0],
    };
  },

  outline: (_params, { network, port }) => ({ network: network.name, port: port?.name }),

  differences: ({ name, address }, item, { network, presentNetwork, port, presentPort }) => [
    ...compareReference('network', presentNetwork, network, 'fixed'),
    ...compare('address', item.floating_ip_address, address, 'fixed'),
    ...compare('name', nameOf(floatingIps, item), name),
    ...compareReference('port', presentPort, port, presentPort ? 'restart' : 'safe'),
  ],

  plannedAs: ({ port, presentPort }) =>
    port && !isUnknown(port.id) && port.id !== presentPort?.id ? [floatingIpOf(port.id)] : [],

  demand: (_params, _setting, item) => (item ? undefined : { floatingip: 1 }),
  request: (_params, { network, port }) => ({ floating_network_id: network.id, port_id: port?.id }),

  async update(os, { name }, { port }, item, isDue) {
    // The name is written with the mark.
    if (nameOf(floatingIps, item) !== name && !isDue('owner')) await writeMark(os, floatingIps, name, item);
    if (isDue('port')) await os.update(floatingIps, item.id, { port_id: port?.id ?? null });
  },

  result: (_params, _setting, item, unapplied) => ({
    id: item?.id ?? UNKNOWN,
    address: !item || unapplied.some(({ field }) => field === 'port') ? UNKNOWN : item.floating_ip_address,
  }),

  paramsOf: ({ floating_network_id }) => ({ network: floating_network_id }),
});
