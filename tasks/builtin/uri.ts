import * as z from 'zod';
import { type HostReader, readHost, writeHost } from '../../lib/clients/host/index.ts';
import { withHttpFromTarget } from '../../lib/clients/host/network.ts';
import { type HttpRequest, shownUrl, TransportError, UntrustedCertificate } from '../../lib/clients/http/index.ts';
import {
  type ActionResult,
  defineAction,
  flag,
  IchorError,
  NotYet,
  numeric,
  type ReadContext,
  seconds,
} from '../../lib/sdk/index.ts';
import { inspect, sha1 } from './files/inspect.ts';
import { commaList, data, path, text } from './support/params.ts';
import { stopwatch } from './support/timing.ts';
import { type Answer, answerFields, encodeBody, exchange } from './support/uri.ts';

const params = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: 'it must be an http or https URL' }).describe('The address.'),
  method: z
    .string()
    .regex(/^[a-z]+$/i, 'it must be one word')
    .toUpperCase()
    .default('GET')
    .describe('The method.'),
  headers: z.record(z.string(), text).default({}).describe('Headers to send.'),
  body: z
    .union([z.string(), data, z.number(), z.boolean(), z.null(), text])
    .optional()
    .describe('What to send: text, or data for `body_format` to encode.'),
  body_format: z.enum(['raw', 'json', 'form-urlencoded']).default('raw').describe('How `body` is encoded.'),
  status_code: z
    .preprocess((codes) => commaList.safeParse(codes).data ?? codes, z.array(numeric()))
    .default([200])
    .describe('The statuses that count as success. -1 stands for no answer.'),
  return_content: flag.default(false).describe('Whether the result holds the body. A JSON body is always in `json`.'),
  dest: path.optional().describe('A file on the host to write the body to.'),
  timeout: seconds.default(30).describe('The most seconds of silence from the server.'),
  follow_redirects: z.enum(['safe', 'none', 'all']).default('safe').describe('`safe` follows for GET and HEAD only.'),
  url_username: text.optional().describe('The user for basic authentication.'),
  url_password: text.optional().describe('The password.'),
  force_basic_auth: flag.default(false).describe('Send them at once, without waiting to be asked.'),
  validate_certs: flag.default(true).describe("Whether the server's certificate is checked."),
  ca_path: path.optional().describe('A file on the host with the certificates to trust.'),
  client_cert: path.optional().describe('A file on the host with our certificate, and perhaps its key.'),
  client_key: path.optional().describe('A file on the host with that key.'),
  use_proxy: flag.default(true).describe('On the controller, whether `guest_proxy` and `https_proxy` apply.'),
  http_agent: text.default('ichor').describe('The User-Agent header.'),
  remote_src: flag.default(false).describe('Accepted for Ansible playbooks: there is no `src`.'),
  creates: path.optional().describe('Send nothing if this file exists on the host.'),
  removes: path.optional().describe('Send nothing unless this file exists on the host.'),
});

type Params = z.output<typeof params>;

async function skipped(host: HostReader, { creates, removes }: Params): Promise<ActionResult | undefined> {
  if (creates && (await inspect(host, creates)).stat) return { stdout: `skipped, since '${creates}' exists` };
  if (removes && !(await inspect(host, removes)).stat) return { stdout: `skipped, since '${removes}' does not exist` };
  return undefined;
}

async function readPem(host: HostReader, file: string | undefined): Promise<string | undefined> {
  if (file === undefined) return undefined;
  const content = await host.readFile((await inspect(host, file)).path);
  if (content === undefined) throw new IchorError(`there is no ${file} on ${host.name}`);
  return content.toString();
}

async function send(wanted: Params, host: HostReader, ctx: ReadContext): Promise<Answer> {
  const url = new URL(wanted.url);
  const user = wanted.url_username ?? decodeURIComponent(url.username);
  const password = wanted.url_password ?? decodeURIComponent(url.password);
  const login = user ? Buffer.from(`${user}:${password}`).toString('base64') : undefined;
  const { body, type } = encodeBody(wanted.body, wanted.body_format);
  const headers: Record<string, string> = { 'user-agent': wanted.http_agent, ...(type && { 'content-type': type }) };
  for (const [name, value] of Object.entries(wanted.headers)) headers[name.toLowerCase()] = value;
  for (const secret of [password, login, headers.authorization]) if (secret) ctx.redact(secret);

  const cert = await readPem(host, wanted.client_cert);
  const key = (await readPem(host, wanted.client_key)) ?? cert;
  const tls = { insecure: !wanted.validate_certs, ca: await readPem(host, wanted.ca_path), cert, key };
  const request: HttpRequest = {
    method: wanted.method,
    headers,
    body,
    timeoutMs: wanted.timeout * 1000,
    signal: ctx.signal,
  };
  const how = { login, loginAtOnce: wanted.force_basic_auth, redirects: wanted.follow_redirects };
  return ctx.trace('uri', `${wanted.method} ${shownUrl(url)}`, () =>
    withHttpFromTarget(ctx, { tls, useProxy: wanted.use_proxy }, (client) => exchange(client, url, request, how)),
  );
}

export default defineAction({
  name: 'uri',
  summary: 'Sends an HTTP request from the host.',
  description:
    'For a host other than the controller the request goes through its SSH connection, so `localhost` is that host. ' +
    'A dry run skips it; set `check_mode: false` on a request that only reads.',
  example:
    '- uri:\n    url: https://192.0.2.10:6443/livez\n    validate_certs: false\n    status_code: [200, 401]\n' +
    '  delegate_to: localhost\n  register: api\n  until: api is succeeded\n  retries: 30',
  returns: {
    status: 'The status, or -1 if no answer came. Each header is a field too, as in `content_type`.',
    json: 'The body, if it is JSON.',
    content: 'The body, with `return_content`.',
    url: 'Where the answer came from; `redirected` says whether that is elsewhere.',
    cookies: 'The cookies that were set, and in `cookies_string` as a header.',
    elapsed: 'How many seconds it took.',
  },
  params,
  aliases: { user: 'url_username', password: 'url_password' },
  exactNumbers: true,
  secretParams: ['url_password'],
  check: async (wanted, ctx) =>
    (await skipped(await readHost(ctx), wanted)) ?? { skipped: true, msg: 'does not run in check mode' },
  async run(wanted, ctx) {
    const host = await writeHost(ctx);
    const unneeded = await skipped(host, wanted);
    if (unneeded) return unneeded;

    const stop = stopwatch();
    const answer = await send(wanted, host, ctx).catch((error: unknown) => {
      if (error instanceof TransportError || error instanceof UntrustedCertificate || error instanceof NotYet)
        return error;
      throw error;
    });
    const fields =
      answer instanceof Error
        ? { status: -1, msg: answer.message, url: shownUrl(wanted.url), redirected: false }
        : answerFields(answer, wanted.return_content);
    const result = { ...fields, elapsed: stop().elapsed };
    if (!wanted.status_code.includes(fields.status)) {
      const msg = `Status code was ${fields.status} and not [${wanted.status_code.join(', ')}]: ${fields.msg}`;
      const hint = answer instanceof UntrustedCertificate ? 'Set ca_path, or validate_certs: false.' : undefined;
      return { ...result, failed: true, msg, hint };
    }
    if (wanted.dest === undefined || answer instanceof Error || answer.status === 304) return result;
    const { path: file, checksum } = await inspect(host, wanted.dest, { checksum: true });
    const changed = checksum !== sha1(answer.bytes);
    if (changed) await host.writeFile(file, answer.bytes);
    return { ...result, path: file, changed };
  },
});
