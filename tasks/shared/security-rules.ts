import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { type Change, numeric, oneOrMany } from '../../lib/sdk/index.ts';

/** A security-group rule as clouds store it: one protocol, one range of ports and one peer. */
export interface Rule {
  direction: 'ingress' | 'egress';
  /** `tcp`, `udp`, `icmp` or `any`. A rule that was made by hand may have another. */
  protocol: string;
  /** First and last. Unset means all. */
  ports?: [number, number];
  /** Unset means any. */
  icmpType?: number;
  icmpCode?: number;
  /** Exactly one of these two is set. */
  cidr?: string;
  group?: string;
}

const LAST_PORT = 65_535;

const portRange = z.union([z.number(), z.string()]).transform((written, check): [number, number] => {
  const [, first, last = first] = /^(\d+)(?:\s*[-:]\s*(\d+))?$/.exec(String(written).trim()) ?? [];
  const range: [number, number] = [Number(first), Number(last)];
  if (range[0] >= 1 && range[0] <= range[1] && range[1] <= LAST_PORT) return range;
  check.addIssue({ code: 'custom', message: `"${written}" is not a port from 1 to 65535, or a range like 8000-8080` });
  return z.NEVER;
});

export const cidr = z.string().transform((written, check) => {
  const refuse = (problem: string): never => {
    check.addIssue({ code: 'custom', message: `"${written}" ${problem}` });
    return z.NEVER;
  };
  const [, host = '', prefix] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(written.trim()) ?? [];
  const isV4 = ipaddr.IPv4.isValidFourPartDecimal(host);
  const widest = isV4 ? 32 : 128;
  const length = Number(prefix ?? widest);
  if (!(isV4 || ipaddr.IPv6.isValid(host)) || length > widest) return refuse('is not a network like 192.0.2.0/24');
  const address = ipaddr.parse(host).toString();
  const network = (isV4 ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(`${host}/${length}`).toString();
  // A slip in the prefix would admit a whole network in place of one address.
  if (network !== address) return refuse(`is ambiguous: write ${network}/${length} or ${address}/${widest}`);
  return `${address}/${length}`;
});

const icmpNumber = numeric(z.int().min(0).max(255)).optional();

const writtenRule = z.strictObject({
  direction: z.enum(['ingress', 'egress']).default('ingress').describe('Traffic to the members, or from them.'),
  protocol: z
    .enum(['tcp', 'udp', 'icmp', 'any'])
    .optional()
    .describe('It may be left out beside `ports`, and is then `tcp`.'),
  ports: oneOrMany(portRange).optional().describe('Ports, and ranges like `30000-32767`. Default: all.'),
  icmp_type: icmpNumber.describe('Such as 8 for ping. Default: any.'),
  icmp_code: icmpNumber.describe('Default: any.'),
  cidrs: oneOrMany(cidr).optional().describe('The networks or addresses at the other end.'),
  groups: oneOrMany(z.string().min(1))
    .optional()
    .describe("The groups at the other end, by name. The group's own name means between its members."),
});
type WrittenRule = z.output<typeof writtenRule>;

function problemOf({ protocol, ports, icmp_type, icmp_code, cidrs, groups }: WrittenRule): string | undefined {
  if (!protocol && !ports) return 'a rule needs `protocol` or `ports`';
  if (ports && (protocol === 'icmp' || protocol === 'any')) return `\`ports\` needs tcp or udp, not ${protocol}`;
  if (ports?.length === 0) return '`ports` is empty; to admit all ports, give `protocol` alone';
  if (protocol !== 'icmp' && (icmp_type ?? icmp_code) !== undefined) return 'a type or code needs `protocol: icmp`';
  if (icmp_type === undefined && icmp_code !== undefined) return '`icmp_code` needs `icmp_type`';
  if (!cidrs?.length && !groups?.length) return 'a rule needs `cidrs` or `groups`; the whole world is 0.0.0.0/0';
  return undefined;
}

function expand({ direction, protocol = 'tcp', ports, icmp_type, icmp_code, cidrs, groups }: WrittenRule): Rule[] {
  const peers = [...(cidrs ?? []).map((cidr) => ({ cidr })), ...(groups ?? []).map((group) => ({ group }))];
  return (ports ?? [undefined]).flatMap((range) =>
    peers.map((peer) => ({ direction, protocol, ports: range, icmpType: icmp_type, icmpCode: icmp_code, ...peer })),
  );
}

/** The rule in words. Two rules that admit the same traffic have the same label. */
export function ruleLabel({ direction, protocol, ports, icmpType, icmpCode, cidr, group }: Rule): string {
  const [first, last] = ports ?? [1, LAST_PORT];
  const words = [
    direction,
    protocol,
    first <= 1 && last === LAST_PORT ? undefined : [...new Set([first, last])].join('-'),
    icmpType === undefined ? undefined : `type ${icmpType}`,
    icmpCode === undefined ? undefined : `code ${icmpCode}`,
    direction === 'ingress' ? 'from' : 'to',
    cidr ?? `group ${group}`,
  ];
  return words.filter((word) => word !== undefined).join(' ');
}

/** The `rules` parameter, with each rule spread over its ports and peers, and repeats dropped. */
export const ruleList: z.ZodType<Rule[]> = z
  .array(
    writtenRule.superRefine((rule, check) => {
      const message = problemOf(rule);
      if (message) check.addIssue({ code: 'custom', message });
    }),
  )
  .transform((written) => [...new Map(written.flatMap(expand).map((rule) => [ruleLabel(rule), rule])).values()]);

export interface RuleDifference<Stored extends Rule> {
  missing: Rule[];
  extra: Stored[];
}

export function compareRules<Stored extends Rule>(
  wanted: readonly Rule[],
  stored: readonly Stored[],
): RuleDifference<Stored> {
  const [wantedLabels, storedLabels] = [new Set(wanted.map(ruleLabel)), new Set(stored.map(ruleLabel))];
  return {
    missing: wanted.filter((rule) => !storedLabels.has(ruleLabel(rule))),
    extra: stored.filter((rule) => !wantedLabels.has(ruleLabel(rule))),
  };
}

/** The `field` of the change that adds or removes this rule. */
export const ruleField = (rule: Rule): string => `rule ${ruleLabel(rule)}`;

/** Additions come first, so that traffic which both the old and the new rules admit is never cut. */
export function ruleChanges(resource: string, { missing, extra }: RuleDifference<Rule>): Change[] {
  return [
    ...missing.map((rule): Change => ({ action: 'create', resource, field: ruleField(rule), risk: 'safe' })),
    ...extra.map((rule): Change => ({ action: 'delete', resource, field: ruleField(rule), risk: 'safe' })),
  ];
}
