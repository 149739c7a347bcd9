import * as z from 'zod';
import { numeric, oneOrMany, orPartlyUnknown, presence, timeLimit } from '../../../lib/sdk/index.ts';
import { cidr } from '../../shared/security-rules.ts';
import { address, reference, requiring, resourceName } from '../support/params.ts';

const port = numeric(z.int().min(1).max(65_535));
const positive = numeric(z.int().min(1));
const distinct = (list: string[]): string[] => [...new Set(list)];

const monitor = z.strictObject({
  type: z.enum(['TCP', 'UDP-CONNECT', 'HTTP', 'HTTPS', 'TLS-HELLO', 'PING']).default('TCP').describe('How it probes.'),
  delay: positive.default(10).describe('Seconds between probes.'),
  timeout: positive.default(5).describe('Seconds for one probe.'),
  max_retries: numeric(z.int().min(1).max(10)).default(3).describe('Good probes before a member is used.'),
  url_path: z.string().startsWith('/').optional().describe('For HTTP and HTTPS.'),
});

const listener = z.strictObject({
  port: port.describe('The port on which the load balancer listens.'),
  protocol: z.enum(['TCP', 'UDP', 'HTTP', 'HTTPS']).default('TCP').describe('HTTPS is passed through, not ended.'),
  allowed_cidrs: orPartlyUnknown(oneOrMany(cidr).transform(distinct))
    .optional()
    .describe('Who may connect. Empty means everyone. The ovn provider does not take it.'),
  idle_timeout: positive.optional().describe('Seconds after which a silent connection is cut. Octavia gives 50.'),
  method: z
    .enum(['ROUND_ROBIN', 'LEAST_CONNECTIONS', 'SOURCE_IP', 'SOURCE_IP_PORT'])
    .optional()
    .describe('How a member is chosen. Default: ROUND_ROBIN, or with ovn SOURCE_IP_PORT.'),
  monitor: monitor.nullish().describe('The health check, for which `{}` will do. Null for none.'),
  members: orPartlyUnknown(z.array(address).transform(distinct))
    .optional()
    .describe("Exactly these addresses on the load balancer's subnet."),
  member_port: port.optional().describe("The members' port. Default: `port`."),
});

export type WantedListener = z.output<typeof listener>;

export const keyOf = (protocol: string, port: number): string => `${protocol}:${port}`;

export const loadBalancerParams = z
  .strictObject({
    name: resourceName.describe("The load balancer's name."),
    subnet: reference.optional().describe('Its subnet, by name or id. Required, and fixed once it is made.'),
    provider: z
      .string()
      .min(1)
      .nullish()
      .describe("Such as amphora or ovn, and fixed once it is made. Default: the cloud's."),
    listeners: z.array(listener).optional().describe('Exactly these listeners, each with a pool of its own.'),
    timeout: timeLimit.default(900).describe('Seconds for each wait.'),
    state: presence,
  })
  .superRefine(requiring('subnet'))
  .superRefine(({ provider, listeners = [] }, check) => {
    for (const [index, { port, protocol, method, allowed_cidrs, monitor }] of listeners.entries()) {
      const refuse = (key: string, message: string): void =>
        check.addIssue({ code: 'custom', path: ['listeners', index, key], message });
      const samePort = (other: WantedListener): boolean =>
        other.port === port && (other.protocol === 'UDP') === (protocol === 'UDP');
      if (listeners.findIndex(samePort) < index) refuse('port', 'another listener has it');
      if (monitor?.url_path && !monitor.type.startsWith('HTTP')) refuse('monitor', 'url_path needs HTTP or HTTPS');
      if (provider !== 'ovn') continue;
      if (method && method !== 'SOURCE_IP_PORT') refuse('method', 'the ovn provider takes only SOURCE_IP_PORT');
      if (Array.isArray(allowed_cidrs) && allowed_cidrs.length > 0) {
        refuse('allowed_cidrs', "the ovn provider does not filter: use the members' security group");
      }
    }
  });

export type LoadBalancerParams = z.output<typeof loadBalancerParams>;
