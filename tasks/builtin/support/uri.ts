import { type HttpClient, type HttpRequest, TransportError } from '../../../lib/clients/http/index.ts';
import { messageOf } from '../../../lib/common/errors.ts';
import { pythonJson } from '../../../lib/common/python-json.ts';
import { exactly, isMapping } from '../../../lib/common/values.ts';
import { IchorError, type Vars } from '../../../lib/sdk/index.ts';
import { ENGINE_FIELDS } from './params.ts';

export interface Answer {
  status: number;
  statusText: string;
  headers: Record<string, string | undefined>;
  bytes: Buffer;
  url: string;
  redirected: boolean;
}

interface Manner {
  /** `user:password` in base64. */
  login?: string;
  loginAtOnce: boolean;
  redirects: 'safe' | 'none' | 'all';
}

const MAX_REDIRECTS = 10;
const MAX_BODY_MIB = 256;

export function encodeBody(body: unknown, format: string): { body?: string; type?: string } {
  if (body === undefined || body === null) return {};
  if (format === 'json') return { body: typeof body === 'string' ? body : pythonJson(body), type: 'application/json' };
  const type = format === 'raw' ? undefined : 'application/x-www-form-urlencoded';
  if (typeof body !== 'object') return { body: String(body), type };
  const pairs: unknown = isMapping(body) ? Object.entries(body) : body;
  if (format === 'raw' || !Array.isArray(pairs) || !pairs.every((pair) => Array.isArray(pair) && pair.length === 2)) {
    throw new IchorError(`body_format ${format} cannot encode this body`, { hint: 'Set body_format: json.' });
  }
  const form = new URLSearchParams();
  for (const [name, values] of pairs)
    for (const value of [values ?? []].flat()) form.append(name, String(exactly(value)));
  return { body: form.toString(), type };
}

async function fetchWhole(client: HttpClient, url: URL, request: HttpRequest): Promise<Omit<Answer, 'redirected'>> {
  const { body, ...head } = await client.stream(url, request);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of body) {
      size += chunk.length;
      if (size > MAX_BODY_MIB * 2 ** 20) throw new Error(`it is larger than ${MAX_BODY_MIB} MiB`);
      chunks.push(chunk);
    }
  } catch (error) {
    request.signal?.throwIfAborted();
    throw new TransportError(`cannot read the answer from ${url.host}: ${messageOf(error)}`, true, error);
  }
  return { ...head, bytes: Buffer.concat(chunks) };
}

/** Sends the request, answering a demand to log in and following redirects. */
export async function exchange(client: HttpClient, start: URL, first: HttpRequest, manner: Manner): Promise<Answer> {
  const withLogin = (request: HttpRequest): HttpRequest =>
    manner.login ? { ...request, headers: { ...request.headers, authorization: `Basic ${manner.login}` } } : request;
  let url = new URL(start);
  url.username = '';
  url.password = '';
  let request = manner.loginAtOnce ? withLogin(first) : first;
  for (let hops = 0; ; hops += 1) {
    let answer = await fetchWhole(client, url, request);
    const asked = answer.status === 401 && /\bbasic\b/i.test(answer.headers['www-authenticate'] ?? '');
    if (asked && manner.login && !manner.loginAtOnce && url.origin === start.origin) {
      answer = await fetchWhole(client, url, withLogin(request));
    }
    const { status, headers } = answer;
    const reads = ['GET', 'HEAD'].includes(request.method ?? 'GET');
    const follows = manner.redirects === 'all' || (manner.redirects === 'safe' && reads);
    if (!follows || ![301, 302, 303, 307, 308].includes(status) || !headers.location || hops === MAX_REDIRECTS) {
      return { ...answer, redirected: hops > 0 };
    }
    const next = new URL(headers.location, url);
    // Any header may be a credential, and is for the origin that it was given for.
    const kept = Object.entries(request.headers ?? {}).filter(
      ([name]) => next.origin === url.origin || ['accept', 'content-type', 'user-agent'].includes(name),
    );
    const becomesGet = status < 307 && !reads;
    request = { ...request, headers: Object.fromEntries(kept), ...(becomesGet && { method: 'GET', body: undefined }) };
    url = next;
  }
}

function parsedJson(type: string, content: string): Vars {
  try {
    return /[/+](json|javascript)\s*(;|$)/i.test(type) ? { json: JSON.parse(content) } : {};
  } catch {
    // As in Ansible, a body that is not what it claims to be only leaves `json` out.
    return {};
  }
}

export function answerFields(answer: Answer, withContent: boolean): Vars & { status: number; msg: string } {
  const { status, statusText, headers, bytes, url, redirected } = answer;
  const named = Object.entries(headers).map(([name, value]) => [name.replaceAll('-', '_'), value] as const);
  const cookies = [...(headers['set-cookie'] ?? '').matchAll(/(?:^|, )([^\s=;,]+)=([^;,]*)/g)].map(
    ([, name = '', value = '']) => [name, value],
  );
  const content = bytes.toString();
  return {
    ...Object.fromEntries(named.filter(([name]) => !ENGINE_FIELDS.includes(name))),
    ...parsedJson(headers['content-type'] ?? '', content),
    ...(withContent && { content }),
    cookies: Object.fromEntries(cookies),
    cookies_string: cookies.map((cookie) => cookie.join('=')).join('; '),
    status,
    msg: status < 300 ? `OK (${bytes.length} bytes)` : `HTTP Error ${status}: ${statusText}`,
    url,
    redirected,
  };
}
