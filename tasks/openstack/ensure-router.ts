import * as z from 'zod';
import {
  ignoring,
  itemPath,
  networks,
  type OpenStackReader,
  type OpenStackWriter,
  ports,
  routers,
  subnets,
} from '../../lib/clients/openstack/index.ts';
import { oneOrMany, presence, UNKNOWN } from '../../lib/sdk/index.ts';
import { compareAttached, compareReference, idsOf, namesOf, without } from './support/fields.ts';
import { reference, resourceName } from './support/params.ts';
import { externalNetwork, listOwn, referencesTo, resolveAll } from './support/references.ts';
import { openstackResource } from './support/resource.ts';
import { portsOnSubnet, stayingHolders } from './support/users.ts';

const INTERFACE = /^network:(router_interface(_distributed)?|ha_router_replicated_interface)$/;

async function attachedSubnets(os: OpenStackReader, routerId: string): Promise<string[]> {
  return (await listOwn(os, ports))
    .filter(({ device_id, device_owner }) => device_id === routerId && INTERFACE.test(device_owner))
    .flatMap(({ fixed_ips }) => fixed_ips.map(({ subnet_id }) => subnet_id));
}

async function attach(os: OpenStackWriter, routerId: string, subnetIds: readonly unknown[]): Promise<void> {
  const path = itemPath(routers, routerId, 'add_router_interface');
  for (const subnet_id of subnetIds) await os.send('network', 'PUT', path, { subnet_id });
}

async function detach(os: OpenStackWriter, routerId: string, subnetIds: readonly unknown[]): Promise<void> {
  const path = itemPath(routers, routerId, 'remove_router_interface');
  for (const subnet_id of subnetIds) await os.send('network', 'PUT', path, { subnet_id }).catch(ignoring(404));
}

export default openstackResource({
  name: 'openstack.ensure-router',
  summary: 'A router between exactly these subnets and an external network.',
  description:
    'Taking a subnet or the external network away cuts traffic, and needs `--allow restart`. `ichor destroy` keeps ' +
    'the router while anything else is on its subnets.',
  example: `- openstack.ensure-router:
    name: demo
    external_network: public
    subnets: [demo]
  register: router`,
  returns: {
    name: 'Its name.',
    id: 'Its id.',
    external_address: 'The address from which servers without a floating IP reach the outside, or null.',
  },
  params: z.strictObject({
    name: resourceName.describe("The router's name."),
    external_network: reference.nullish().describe('The way out, by name or id. Null for none.'),
    subnets: oneOrMany(reference).optional().describe('The subnets on which it has an interface, by name or id.'),
    state: presence,
  }),
  kind: routers,

  async related(os, { external_network: external, subnets: wanted }, item) {
    const gateway = item?.external_gateway_info?.network_id;
    return {
      external: external === null || external === undefined ? external : await externalNetwork(os, external),
      presentExternal: (await referencesTo(os, networks, gateway ? [gateway] : []))[0],
      wanted: wanted && (await resolveAll(os, subnets, wanted)),
      present: await referencesTo(os, subnets, item ? await attachedSubnets(os, item.id) : []),
    };
  },

  outline: (_params, { external, wanted }) => ({ external_network: external?.name, subnets: namesOf(wanted) }),

  differences: (_params, _item, { external, presentExternal, wanted, present }) => [
    ...compareReference('external_network', presentExternal, external, presentExternal ? 'restart' : 'safe'),
    ...compareAttached('subnets', present, wanted, { risk: 'restart' }),
  ],

  demand: (_params, _setting, item) => (item ? undefined : { router: 1 }),
  request: (_params, { external }) => (external ? { external_gateway_info: { network_id: external.id } } : {}),
  finish: (os, _params, { wanted = [] }, id) => attach(os, id, idsOf(wanted)),

  async update(os, _params, { external, wanted = [], present }, { id }, isDue) {
    if (isDue('subnets', 'delete')) await detach(os, id, idsOf(without(present, wanted)));
    if (isDue('subnets', 'create')) await attach(os, id, idsOf(without(wanted, present)));
    if (!isDue('external_network')) return;
    await os.update(routers, id, { external_gateway_info: external ? { network_id: external.id } : {} });
  },

  result(_params, _setting, item, unapplied) {
    const addresses = item?.external_gateway_info?.external_fixed_ips.map(({ ip_address }) => ip_address) ?? [];
    const isOpen = !item || unapplied.some(({ field }) => field === 'external_network');
    const external = addresses.find((one) => !one.includes(':')) ?? addresses[0] ?? null;
    return { id: item?.id ?? UNKNOWN, external_address: isOpen ? UNKNOWN : external };
  },

  async usedBy(os, { state }, { id }) {
    if (state === 'absent') return [];
    const behind = await Promise.all((await attachedSubnets(os, id)).map((subnet) => portsOnSubnet(os, subnet)));
    const served = behind.flat().filter(({ device_owner }) => !device_owner.startsWith('network:'));
    return stayingHolders(os, served);
  },

  async delete(os, _params, { id }) {
    await detach(os, id, await attachedSubnets(os, id));
    await os.delete(routers, id);
  },
});
