import * as z from 'zod';
import { type ActionResult, defineAction } from '../../lib/sdk/index.ts';

const params = z
  .strictObject({
    hostname: z
      .string()
      .regex(/^(?![\d.]+$)[a-z\d]([a-z\d.-]*[a-z\d])?$/, 'rancher_hostname must be a DNS name, and not an address')
      .describe("Rancher's DNS name, in lower case."),
    tls_source: z
      .string()
      .regex(/^(rancher|letsEncrypt|secret)$/, 'rancher_tls_source must be rancher, letsEncrypt or secret')
      .describe('Where its certificate comes from: `rancher`, `letsEncrypt` or `secret`.'),
    letsencrypt_email: z.string().nullish().describe('The address that the source `letsEncrypt` needs.'),
    chart_hostname: z.string().optional().describe("A `hostname` among the chart's own values, which must agree."),
  })
  .superRefine(({ hostname, tls_source, letsencrypt_email, chart_hostname = hostname }, check) => {
    const refuse = (param: string, message: string): void => check.addIssue({ code: 'custom', path: [param], message });
    if (tls_source === 'letsEncrypt' && letsencrypt_email === undefined) {
      refuse('tls_source', 'letsEncrypt needs an address: set rancher_letsencrypt_email');
    }
    // It would move the Ingress behind the back of the check that the host name stays.
    if (chart_hostname !== hostname) {
      refuse('chart_hostname', `rancher_values.hostname is not ${hostname}: take it out, and set rancher_hostname`);
    }
  });

const run = async (): Promise<ActionResult> => ({ msg: 'The settings agree' });

export default defineAction({
  name: 'check-rancher-settings',
  summary: 'Refuses settings of `rancher.yaml` that could not work, and changes nothing.',
  description: 'The check is that of its parameters, so it is made before the run wherever they are known by then.',
  example: '- check-rancher-settings:\n    hostname: rancher.example.com\n    tls_source: rancher',
  returns: { msg: 'That nothing is wrong.' },
  params,
  affects: 'nothing',
  run,
  check: run,
});
