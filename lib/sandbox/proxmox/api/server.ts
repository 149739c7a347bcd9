import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { messageOf } from '../../../common/errors.ts';
import type { Vars } from '../../../common/values.ts';
import type { Core, Identity } from '../../core/index.ts';
import { Caller } from '../access/caller.ts';
import { authenticate } from '../access/login.ts';
import type { World } from '../world.ts';
import { type Body, parseForm, readBody, unescapeUri } from './body.ts';
import { changesSomething, Dispatcher } from './dispatch.ts';
import { ApiError, BareError } from './errors.ts';
import { Page, type Route } from './route.ts';

const BASE = '/api2/json';
/** Sent by a test on its own calls, which faults pass by and the log marks. */
const DIRECT_HEADER = 'x-sandbox-direct';

/** What the front end says when a forward fails. */
const FORWARD_REASONS: Record<number, string> = {
  595: 'Connection refused',
  596: 'Connection timed out',
  597: 'Broken pipe',
  599: 'Too many redirections',
};

interface Reply {
  status: number;
  reason: string;
  /** Text is sent as it is, with no content type. */
  body: string | object;
}

function replyTo(error: unknown): Reply {
  const { status, errors } = error instanceof ApiError ? error : { status: 500, errors: undefined };
  const message = messageOf(error);
  const reason = (message.split('\n')[0] ?? '').replace(/[^\x20-\x7e]/g, '?');
  return {
    status,
    reason,
    body:
      error instanceof BareError
        ? error.body
        : { data: null, message: status === 501 ? message : `${message}\n`, errors },
  };
}

function injected(status: number, message?: string): Reply {
  const forward = FORWARD_REASONS[status];
  if (forward) return replyTo(new BareError(status, message ?? forward));
  return replyTo(new ApiError(message ?? 'injected fault', status));
}

function send(response: ServerResponse, { status, reason, body }: Reply): void {
  const content = typeof body === 'string' ? body : JSON.stringify(body);
  response.writeHead(status, reason, {
    server: 'pve-api-daemon/3.0 (ichor sandbox, a simulation)',
    'content-length': Buffer.byteLength(content),
    ...(typeof body === 'string' ? {} : { 'content-type': 'application/json;charset=UTF-8' }),
    ...(status >= 400 ? { connection: 'close' } : {}),
  });
  response.end(content);
}

/** Passwords and the like are hidden, and so are the parts of a URL that may be credentials. */
function withoutSecrets(params: Vars): Vars {
  const shown = Object.entries(params).map(([key, value]) => {
    if (/password|secret|^(otp|keys|tfa-challenge|encryption-key|keyring)$/.test(key)) return [key, '********'];
    return [key, key === 'url' ? String(value).replace(/(?<=\/\/)[^/]*@|[?#].*$/gs, '') : value];
  });
  return Object.fromEntries(shown);
}

export function createApiServer(core: Core, world: World, routes: Route[], identity: Identity): Server {
  const dispatcher = new Dispatcher(world);

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url = '', headers } = request;
    const [sent = '', query = ''] = url.split(/\?(.*)/s);
    const path = unescapeUri(sent);
    const line = `${method} ${path.slice(BASE.length)}`;
    const route = path.startsWith(BASE) ? routes.find(({ pattern }) => pattern.test(line)) : undefined;
    const body: Body | BareError = await readBody(request).catch((error: unknown) => {
      if (error instanceof BareError) return error;
      throw error;
    });
    const given = { ...(body instanceof BareError ? {} : body.params), ...parseForm(query) };
    let caller: Caller | undefined;

    const answer = async (): Promise<Reply> => {
      if (body instanceof BareError) throw body;
      caller = route?.open ? new Caller(world, '') : authenticate(world, method, headers);
      if (!route) throw new ApiError(`Method '${line}' not implemented`, 501);
      const data = await dispatcher.dispatch(route, caller, { ...given, ...route.pattern.exec(line)?.groups }, body);
      const answer = data instanceof Page ? { data: data.data, ...data.beside } : { data: data ?? null };
      return { status: 200, reason: 'OK', body: answer };
    };
    const write = route ? changesSomething(route) : method !== 'GET';
    const lock = /\/qemu\/998\d{6}\/firewall\/aliases/.test(path) || undefined;
    const outcome = await core.calls.serve(
      { service: 'proxmox', method, path, write, lock, ...(headers[DIRECT_HEADER] ? { direct: true } : {}) },
      () => answer().catch(replyTo),
      (reply) => ({ status: reply?.status, user: caller?.id || undefined, params: withoutSecrets(given) }),
    );
    if (outcome.kind === 'drop') return void request.socket.destroy();
    const reply = outcome.kind === 'done' ? outcome.value : injected(outcome.status, outcome.message);
    if (reply.status === 401) await world.timing.wait('unauthorized');
    send(response, reply);
  }

  // The only failure left is a client that goes away in the middle of its request.
  const server = createServer(identity, (request, response) =>
    serve(request, response).catch(() => response.destroy()),
  );
  server.keepAliveTimeout = 5000;
  server.maxRequestsPerSocket = 100;
  server.requestTimeout = 0;
  return server;
}
