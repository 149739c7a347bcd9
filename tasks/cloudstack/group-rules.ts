import type { CloudStackReader, CloudStackWriter, Params, SecurityGroup } from '../../lib/clients/cloudstack/index.ts';
import { IchorError } from '../../lib/sdk/index.ts';
import type { Rule } from '../shared/security-rules.ts';

export type StoredRule = Rule & { id: string };

const ANY = -1;
const WAYS = { ingress: 'Ingress', egress: 'Egress' };

/** The account under which CloudStack knows the group as a peer. A project has a hidden one. */
function accountOf({ project }: CloudStackReader, group: SecurityGroup): string | undefined {
  return project ? project.projectaccountname : group.account;
}

/** Peers are named in lower case, and those of another account as `account/name`. */
export function storedRules(cloud: CloudStackReader, group: SecurityGroup): StoredRule[] {
  const own = accountOf(cloud, group);
  return (['ingress', 'egress'] as const).flatMap((direction) =>
    group[`${direction}rule`].map((rule): StoredRule => {
      const { ruleid: id, startport = 0, endport = 0, icmptype, icmpcode, cidr, account = own } = rule;
      const protocol = rule.protocol.toLowerCase().replace(/^all$/, 'any');
      const peer = rule.securitygroupname?.toLowerCase();
      return {
        id,
        direction,
        protocol,
        ports: protocol === 'tcp' || protocol === 'udp' ? [startport, endport] : undefined,
        icmpType: icmptype === ANY ? undefined : icmptype,
        icmpCode: icmpcode === ANY ? undefined : icmpcode,
        ...(peer === undefined ? { cidr } : { group: account === (own ?? account) ? peer : `${account}/${peer}` }),
      };
    }),
  );
}

function trafficOf({ protocol, ports: [startport, endport] = [1, 65_535], icmpType, icmpCode }: Rule): Params {
  if (protocol === 'any') return { protocol: 'all' };
  if (protocol === 'icmp') return { protocol, icmptype: icmpType ?? ANY, icmpcode: icmpCode ?? ANY };
  return { protocol, startport, endport };
}

/** Rules that differ only in their peer go in one job. */
export async function authorize(cloud: CloudStackWriter, group: SecurityGroup, rules: readonly Rule[]): Promise<void> {
  const kindOf = (rule: Rule): string => JSON.stringify([rule.direction, trafficOf(rule)]);
  const peerNamed = (name: string): Record<string, string> => {
    const account = accountOf(cloud, group);
    if (account !== undefined) return { group: name, account };
    throw new IchorError(`this CloudStack does not tell the project's account, which a rule for ${name} must name`, {
      hint: "Give the rule the members' addresses as cidrs.",
    });
  };
  for (const [kind, sample] of new Map(rules.map((rule) => [kindOf(rule), rule]))) {
    const alike = rules.filter((rule) => kindOf(rule) === kind);
    await cloud.write(`authorizeSecurityGroup${WAYS[sample.direction]}`, {
      securitygroupid: group.id,
      ...trafficOf(sample),
      cidrlist: alike.flatMap(({ cidr }) => cidr ?? []),
      usersecuritygrouplist: alike.flatMap((rule) => rule.group ?? []).map(peerNamed),
    });
  }
}

export async function revoke(cloud: CloudStackWriter, rules: readonly StoredRule[]): Promise<void> {
  for (const { id, direction } of rules) await cloud.write(`revokeSecurityGroup${WAYS[direction]}`, { id });
}
