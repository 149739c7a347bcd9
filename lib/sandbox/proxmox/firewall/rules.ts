import { digestOver, requireSame } from '../api/digest.ts';
import { badParameters, fail } from '../api/errors.ts';
import type { Field, Fields, Properties } from '../api/fields.ts';
import { integer, listOf, matching, oneOf, required, text } from '../api/fields.ts';
import { digest } from '../api/formats.ts';
import type { Request, Route } from '../api/route.ts';
import { edited, typed } from '../api/sections.ts';
import type { World } from '../world.ts';
import { addressField, danglingIn, familyOf } from './addresses.ts';
import { MACROS, SERVICES } from './filter.ts';
import type { Scope } from './scopes.ts';
import { asStored, scoped } from './scopes.ts';

export const logLevel = oneOf('emerg alert crit err warning notice info debug nolog');

const ports: Field = {
  type: 'string',
  check: (value) => {
    const wrong = value
      .split(/[,:]/)
      .find((port) => !(port in SERVICES) && !(/^\d+$/.test(port) && Number(port) < 65_536));
    return wrong === undefined ? undefined : `invalid port '${wrong}'`;
  },
};

const FIELDS: Fields = {
  type: oneOf('in out forward group'),
  action: { ...matching(/^[A-Za-z][\w-]+$/), max: 20 },
  enable: integer(0),
  source: addressField,
  dest: addressField,
  proto: matching(/^(tcp|udp|icmp|ipv6-icmp|icmpv6|sctp|gre|esp|vrrp|ipencap|\d+)$/),
  dport: ports,
  sport: ports,
  macro: text,
  iface: text,
  log: logLevel,
  'icmp-type': text,
  comment: text,
};

/** A list of rules: a firewall's own, or a security group's. */
export interface RuleList {
  scope: Scope;
  path: string;
  isGroup?: boolean;
  load(request: Request): Properties[];
  save(request: Request, rules: Properties[]): void;
}

const macroNamed = (name: string): string | undefined =>
  Object.keys(MACROS).find((known) => known.toLowerCase() === name.toLowerCase());

function problemsOf(world: World, id: string, list: RuleList, rule: Properties): Properties | undefined {
  const { type, action = '', macro, iface, source, dest } = rule;
  const families = new Set([source, dest].flatMap((address) => familyOf(world, id, address) ?? []));
  const needsProto = ['dport', 'sport'].find((key) => rule[key] && !rule.proto && !macro);
  const found = {
    type: type === 'group' && list.isGroup && "invalid rule type 'group' for rule_env 'group'",
    action:
      (type !== 'group' && !/^(ACCEPT|REJECT|DROP)$/.test(action) && `unknown action '${action}'`) ||
      (type === 'forward' && action === 'REJECT' && 'cannot define REJECT rules on forward chain'),
    proto: needsProto && `missing property - '${needsProto}' requires this property`,
    macro: macro && !macroNamed(macro) && `unknown macro '${macro}'`,
    iface:
      iface &&
      list.scope.kind === 'vm' &&
      !/^net\d+$/.test(iface) &&
      "value does not match the regex pattern 'net\\d+'",
    source: danglingIn(world, id, source),
    dest: danglingIn(world, id, dest) ?? (families.size > 1 && 'detected mixed ipv4/ipv6 addresses in rule'),
  };
  const problems = Object.entries(found).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return problems.length > 0 ? Object.fromEntries(problems) : undefined;
}

export function ruleRoutes(list: RuleList): Route[] {
  const { scope, path, load, save } = list;
  const shown = (request: Request): object[] => {
    const [{ world }, id] = [request, scope.idOf(request.params)];
    const rules = load(request);
    return rules.map((rule, pos) => ({
      ...typed(rule, FIELDS),
      pos,
      digest: digestOver(rules),
      ipversion:
        familyOf(world, id, rule.source) ?? familyOf(world, id, rule.dest) ?? (rule.proto === 'icmp' ? 4 : undefined),
      errors: problemsOf(world, id, list, rule),
    }));
  };
  const checked = ({ world, params }: Request, base: Properties): Properties => {
    const rule = asStored(edited(base, FIELDS, params));
    const problems = problemsOf(world, scope.idOf(params), list, rule);
    if (problems) badParameters(problems);
    return { ...rule, ...(rule.macro && { macro: macroNamed(rule.macro) }) };
  };
  const locate = (request: Request): [rules: Properties[], pos: number, rule: Properties] => {
    const [rules, pos] = [load(request), Number(request.params.pos)];
    requireSame(rules, request.params.digest);
    return [rules, pos, rules[pos] ?? fail(`no rule at position ${pos}`)];
  };
  const creation = { ...FIELDS, type: required(FIELDS.type ?? text), action: required(FIELDS.action ?? text) };

  return [
    scoped('GET', path, scope.reading, shown),
    scoped('GET', `${path}/{pos}`, scope.reading, (request) => ({
      ...shown(request)[locate(request)[1]],
      pos: request.params.pos,
    })),
    // A new rule always goes first. Its pos and digest are taken, and ignored.
    scoped('POST', path, { ...scope.writing, params: { ...creation, pos: integer(0), digest } }, (request) =>
      save(request, [checked(request, { enable: '0' }), ...load(request)]),
    ),
    scoped(
      'PUT',
      `${path}/{pos}`,
      { ...scope.writing, params: { ...FIELDS, moveto: integer(0), delete: listOf(text), digest } },
      (request) => {
        const [rules, pos, rule] = locate(request);
        const { moveto } = request.params;
        if (moveto === undefined) return save(request, rules.with(pos, checked(request, rule)));
        const to = Number(moveto);
        return save(request, rules.toSpliced(pos, 1).toSpliced(to > pos ? to - 1 : to, 0, rule));
      },
    ),
    scoped('DELETE', `${path}/{pos}`, { ...scope.writing, params: { digest } }, (request) => {
      const [rules, pos] = locate(request);
      save(request, rules.toSpliced(pos, 1));
    }),
  ];
}
