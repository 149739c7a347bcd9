import { digestOver, requireSame } from '../api/digest.ts';
import type { Fields } from '../api/fields.ts';
import { flag, integer, listOf, oneOf, text } from '../api/fields.ts';
import { digest } from '../api/formats.ts';
import type { Route } from '../api/route.ts';
import { route } from '../api/route.ts';
import { edited, typed } from '../api/sections.ts';
import type { World } from '../world.ts';
import { aliasRoutes } from './aliases.ts';
import { changeFirewall } from './change.ts';
import { MACROS } from './filter.ts';
import { ipsetRoutes, securityGroupRoutes } from './named-lists.ts';
import { logLevel, ruleRoutes } from './rules.ts';
import type { Scope } from './scopes.ts';
import { CLUSTER, DATACENTER, GUEST, HOST, scoped } from './scopes.ts';

const policy = oneOf('ACCEPT REJECT DROP');
const policies = { policy_in: policy, policy_out: policy };
const logs = { log_level_in: logLevel, log_level_out: logLevel };

const OPTIONS: Record<Scope['kind'], Fields> = {
  cluster: { enable: integer(0), ebtables: flag, log_ratelimit: text, ...policies },
  host: { enable: flag, nftables: flag, ...logs },
  vm: { enable: flag, dhcp: flag, ipfilter: flag, macfilter: flag, ndp: flag, radv: flag, ...policies, ...logs },
};

function optionsAndRules(scope: Scope): Route[] {
  const { kind, path, idOf, reading, writing } = scope;
  const fields = OPTIONS[kind];
  const params = { ...fields, delete: listOf(text), digest };
  return [
    scoped('GET', `${path}/options`, reading, ({ world, params }) => {
      const { options } = world.firewallOf(idOf(params));
      return { ...typed(options, fields), digest: digestOver([options]) };
    }),
    scoped('PUT', `${path}/options`, { ...writing, params }, ({ world, params }) => {
      const { options } = world.firewallOf(idOf(params));
      requireSame([options], params.digest);
      changeFirewall(world, idOf(params), { options: edited(options, fields, params) });
    }),
    ...ruleRoutes({
      scope,
      path: `${path}/rules`,
      load: ({ world, params }) => world.firewallOf(idOf(params)).rules,
      save: ({ world, params }, rules) => changeFirewall(world, idOf(params), { rules }),
    }),
  ];
}

function referencesIn(world: World, id: string, scope: string): object[] {
  const ipsets = world
    .firewallOf(id)
    .ipsets.map(({ name, comment }) => ({ type: 'ipset', name, comment, ref: `+${name}` }));
  const aliases = (world.aliases.get(id) ?? []).map(({ name, comment }) => ({
    type: 'alias',
    name,
    comment,
    ref: name,
  }));
  return [...ipsets, ...aliases].map((one) => ({ ...one, scope }));
}

export const firewallRoutes = [
  ...[CLUSTER, HOST, GUEST].flatMap(optionsAndRules),
  ...[CLUSTER, GUEST].flatMap((scope) => [...aliasRoutes(scope), ...ipsetRoutes(scope)]),
  ...securityGroupRoutes(CLUSTER),
  route('GET /cluster/firewall/macros', {}, () => Object.keys(MACROS).map((macro) => ({ macro, descr: macro }))),
  scoped('GET', `${GUEST.path}/refs`, GUEST.reading, ({ world, params }) => [
    ...referencesIn(world, DATACENTER, 'dc'),
    ...referencesIn(world, GUEST.idOf(params), 'guest'),
  ]),
];
