// The part of Rancher's API that a first login uses.
import { randomBytes } from 'node:crypto';
import * as z from 'zod';

interface Token {
  id: string;
  secret: string;
  description: string;
  ttl: number;
  expiresAt: number;
  /** Made by a login. */
  session: boolean;
}

/** What one Rancher keeps. It outlasts the Helm release, as its custom resources do. */
export interface RancherData {
  password: string;
  firstLogin: boolean;
  serverUrl: string;
  tokens: Token[];
}

/** What its Deployment says. */
export interface Release {
  version: string;
  /** From CATTLE_SERVER_URL, which makes the setting read-only. */
  fixedUrl?: string;
}

export interface Request {
  /** Such as `POST /v3/users?action=changepassword`. */
  route: string;
  bearer: string | undefined;
  body: unknown;
}

export type Reply = [status: number, body?: unknown];

const HOUR = 3_600_000;
const SESSION_MS = 16 * HOUR;
const MAX_TTL_MS = 90 * 24 * HOUR;
const FIRST_MINOR_WITH_NEW_LOGIN = 13;
const MIN_PASSWORD_LENGTH = 12;

const error = (status: number, message: string): Reply => [status, { type: 'error', status: `${status}`, message }];

const bodySchema = z
  .object({
    type: z.string().default(''),
    username: z.string().default(''),
    password: z.string().default(''),
    currentPassword: z.string().default(''),
    newPassword: z.string().default(''),
    value: z.string().default(''),
    description: z.string().default(''),
    ttl: z.int().default(0),
  })
  .prefault({});
type Body = z.output<typeof bodySchema>;

function shown({ id, description, ttl, expiresAt }: Token): object {
  return { id, type: 'token', description, ttl, expiresAt: new Date(expiresAt).toISOString().replace(/\.\d+/, '') };
}

function issue(data: RancherData, description: string, ms: number, session: boolean): Reply {
  const [id, secret] = [`token-${randomBytes(3).toString('hex')}`, randomBytes(27).toString('hex')];
  const token = { id, secret, description, ttl: ms, expiresAt: Date.now() + ms, session };
  data.tokens.push(token);
  return [201, { ...shown(token), token: `${id}:${secret}` }];
}

function logIn(data: RancherData, { username, password }: Body): Reply {
  if (username !== 'admin' || password !== data.password) return error(401, 'authentication failed');
  return issue(data, '', SESSION_MS, true);
}

function changePassword(data: RancherData, { currentPassword, newPassword }: Body): Reply {
  if (newPassword.length < MIN_PASSWORD_LENGTH) return error(422, 'Password must be at least 12 characters');
  if (newPassword === currentPassword)
    return error(422, 'The new password must not be the same as the current password');
  if (currentPassword !== data.password) return error(422, 'invalid current password');
  Object.assign(data, { password: newPassword, firstLogin: false });
  return [200];
}

function authenticated(data: RancherData, release: Release, route: string, own: Token, body: Body): Reply {
  const serverUrl = (): Reply => [200, { id: 'server-url', value: release.fixedUrl ?? data.serverUrl }];
  const named = data.tokens.find(({ id }) => route === `GET /v3/tokens/${id}`);
  if (named) return [200, shown(named)];
  switch (route) {
    case 'POST /v3/users?action=changepassword':
      return changePassword(data, body);
    case 'GET /v3/settings/server-url':
      return serverUrl();
    case 'PUT /v3/settings/server-url':
      if (release.fixedUrl) return error(405, 'server-url is readOnly because its value is from environment variable');
      data.serverUrl = body.value;
      return serverUrl();
    case 'POST /v3/tokens':
      return issue(data, body.description, Math.min(body.ttl || MAX_TTL_MS, MAX_TTL_MS), false);
    case 'POST /v3/tokens?action=logout':
      data.tokens = data.tokens.filter((token) => token !== own);
      return [200];
    default:
      return error(404, 'not found');
  }
}

/** Changes `data` in place. Each version has one login only, as when the old one is turned off. */
export function answer(data: RancherData, release: Release, { route, bearer, body: sent }: Request): Reply {
  const body = bodySchema.safeParse(sent).data;
  if (!body) return error(422, 'invalid body');
  if (route === 'GET /ping') return [200, 'pong'];
  if (route === 'GET /rancherversion') return [200, { Version: release.version, RancherPrime: 'false' }];
  if (route === 'GET /v3/settings/first-login') return [200, { id: 'first-login', value: `${data.firstLogin}` }];
  const hasNewLogin = Number(release.version.split('.')[1]) >= FIRST_MINOR_WITH_NEW_LOGIN;
  if (hasNewLogin && route === 'POST /v1-public/login') {
    return body.type === 'localProvider' ? logIn(data, body) : error(400, 'unknown authentication provider');
  }
  if (!hasNewLogin && route === 'POST /v3-public/localProviders/local?action=login') return logIn(data, body);
  if (route.includes('-public/')) return [404, '404 page not found'];
  const own = data.tokens.find(({ id, secret, expiresAt }) => bearer === `${id}:${secret}` && expiresAt > Date.now());
  return own ? authenticated(data, release, route, own, body) : error(401, 'must authenticate');
}
