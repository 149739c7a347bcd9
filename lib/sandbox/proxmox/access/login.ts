import { createHash, createHmac, randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { unescapeUri } from '../api/body.ts';
import { ApiError, BareError } from '../api/errors.ts';
import { flag, required, text } from '../api/fields.ts';
import { route } from '../api/route.ts';
import { epochSeconds, type World } from '../world.ts';
import { Caller } from './caller.ts';

const TICKET_SECONDS = 2 * 3600;

export const REALMS = [
  { realm: 'pam', type: 'pam', comment: 'Linux PAM standard authentication' },
  { realm: 'pve', type: 'pve', comment: 'Proxmox VE authentication server' },
];

/** The groups into which a login sorts what the user can do, with the path that each stands for. */
const CAPABILITIES: Record<string, [path: string, shown: RegExp]> = {
  vms: ['/vms', /^(VM|Permissions)\./],
  access: ['/access/groups', /^(User|Group|Permissions)\./],
  storage: ['/storage', /^(Datastore|Permissions)\./],
  nodes: ['/nodes', /^(Sys|Permissions)\./],
  sdn: ['/sdn', /^(SDN|Permissions)\./],
  mapping: ['/mapping', /^(Mapping|Permissions)\./],
  dc: ['/', /^(Sys\.(Audit|Modify)|SDN\.)/],
};

export const hashPassword = (password: string): string => createHash('sha256').update(password).digest('base64');

/** Ends every ticket given out so far. */
export function replaceTicketKey(world: World): void {
  world.keys.set('ticket', randomBytes(32).toString('hex'));
}

function sign(world: World, message: string): string {
  return createHmac('sha256', world.keys.get('ticket') ?? '')
    .update(message)
    .digest('base64');
}

const ticketFor = (world: World, user: string, time: string): string =>
  `PVE:${user}:${time}::${sign(world, `${user}:${time}`)}`;
const csrfFor = (world: World, user: string, time: string): string => `${time}:${sign(world, `csrf:${user}:${time}`)}`;
const isFresh = (time: string): boolean => epochSeconds() - Number.parseInt(time, 16) < TICKET_SECONDS;
const hasExpired = ({ expire }: { expire: number }): boolean => expire > 0 && expire < epochSeconds();

function isActive(world: World, userid: string): boolean {
  const user = world.users.get(userid);
  return user?.enable === 1 && !hasExpired(user);
}

function holderOf(world: World, ticket: string): string | undefined {
  const [, user = '', time = ''] = ticket.split(':');
  return ticket === ticketFor(world, user, time) && isFresh(time) && isActive(world, user) ? user : undefined;
}

function refuse(reason = 'Authentication failed!'): never {
  throw new BareError(401, reason);
}

export function authenticate(world: World, method: string, headers: IncomingHttpHeaders): Caller {
  const credential = /^PVEAPIToken[= ](.+)$/.exec(headers.authorization ?? '')?.[1];
  if (credential) {
    const [, id = '', secret] = /^(.*)=(.*)$/.exec(unescapeUri(credential)) ?? [];
    const caller = new Caller(world, id);
    const token = world.users.get(caller.user)?.tokens[caller.token ?? ''];
    return token && token.secret === secret && !hasExpired(token) && isActive(world, caller.user) ? caller : refuse();
  }
  const ticket = /(?:^|;\s*)PVEAuthCookie="?([^;"]+)/.exec(headers.cookie ?? '')?.[1] ?? refuse('No ticket');
  const user = holderOf(world, unescapeUri(ticket)) ?? refuse();
  const csrf = String(headers.csrfpreventiontoken);
  const [time = ''] = csrf.split(':');
  if (method !== 'GET' && !(csrf === csrfFor(world, user, time) && isFresh(time))) {
    refuse('Permission denied - invalid csrf token');
  }
  return new Caller(world, user);
}

function capabilitiesOf(caller: Caller): object {
  const groups = Object.entries(CAPABILITIES).map(([group, [path, shown]]) => {
    const privileges = Object.keys(caller.privilegesAt(path)).filter((privilege) => shown.test(privilege));
    return [group, Object.fromEntries(privileges.map((privilege) => [privilege, 1]))];
  });
  return Object.fromEntries(groups);
}

const loginParams = {
  username: required({ ...text, max: 64 }),
  password: required(text),
  realm: text,
  otp: text,
  'new-format': flag,
};

export const loginRoutes = [
  route('GET /access/domains', { open: true }, () => REALMS),

  route('POST /access/ticket', { open: true, harmless: true, params: loginParams }, async ({ world, params }) => {
    const { realm, password } = params;
    const username = realm && !params.username.includes('@') ? `${params.username}@${realm}` : params.username;
    await world.timing.wait('login');
    // A ticket that is still good serves as the password, which is how clients renew it.
    const known = world.users.get(username)?.passwordHash === hashPassword(password);
    if (!(known && isActive(world, username)) && holderOf(world, password) !== username) {
      throw new ApiError('authentication failure', 401);
    }
    const time = epochSeconds().toString(16).toUpperCase();
    return {
      username,
      ticket: ticketFor(world, username, time),
      CSRFPreventionToken: csrfFor(world, username, time),
      cap: capabilitiesOf(new Caller(world, username)),
    };
  }),
];
