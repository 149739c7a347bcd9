import { badParameters, fail, forbid } from '../api/errors.ts';
import { type Field, flag, format, integer, listOf, required, splitList, text } from '../api/fields.ts';
import { groupId, userId } from '../api/formats.ts';
import { allOf, either, type Gate, route } from '../api/route.ts';
import type { Token, User, World } from '../world.ts';
import { type Caller, ROOT } from './caller.ts';
import { changeAccess } from './change.ts';
import { hashPassword, REALMS } from './login.ts';

const DETAILS = ['comment', 'email', 'firstname', 'lastname', 'keys'] as const;
const password: Field = { ...text, min: 8, max: 64 };
const settings = {
  comment: { ...text, max: 2048 },
  email: format(/^([\w+~.-]+@[a-z0-9.-]+)?$/i, 'value does not look like a valid email address'),
  firstname: text,
  lastname: text,
  keys: text,
  enable: flag,
  expire: integer(0),
  groups: listOf(groupId),
};

const realmOf = (userid: string): string => userid.slice(userid.lastIndexOf('@') + 1);

function mayOnUser(world: World, caller: Caller, userid: string, anyOf: string[]): boolean {
  const groups = world.users.get(userid)?.groups ?? [];
  return ['/access/groups', ...groups.map((group) => `/access/groups/${group}`)].some((at) => caller.has(at, ...anyOf));
}

export function onUser(...anyOf: string[]): Gate {
  return ({ world, caller, params }) => {
    if (!mayOnUser(world, caller, params.userid ?? '', anyOf)) forbid();
  };
}

/** A token is not its user. */
export const isSelf: Gate = ({ caller, params }) => {
  if (caller.id !== params.userid) forbid();
};

const administers = allOf(
  ({ caller, params }) => caller.require(`/access/realm/${realmOf(params.userid ?? '')}`, 'Realm.AllocateUser'),
  onUser('User.Modify'),
);

export function requireUser(world: World, userid: string): User {
  return world.users.get(userid) ?? fail(`no such user ('${userid}')`);
}

export function tokenInfo({ secret: _secret, ...info }: Token): Omit<Token, 'secret'> {
  return info;
}

export const tokenList = (user: User): object[] =>
  Object.entries(user.tokens).map(([tokenid, token]) => ({ tokenid, ...tokenInfo(token) }));

const basics = ({ enable, expire, details }: User): object => ({ enable, expire, ...details });
const hasTokens = (user: User): boolean => Object.keys(user.tokens).length > 0;

function edited(world: World, user: User, params: Record<string, string | undefined>): User {
  const groups = splitList(params.groups);
  for (const group of groups) if (!world.groups.has(group)) fail(`no such group '${group}'`);
  const kept = params.groups === undefined || params.append === '1' ? user.groups : [];
  // Perl takes a lone 0 for nothing.
  const given = DETAILS.map((key) => [key, params[key]?.trim().replace(/^0$/, '') ?? user.details[key]]);
  const details = Object.fromEntries(given.filter(([, value]) => value));
  // The stored line has a place for the email ahead of the comment, which reads back as empty.
  if (details.comment) details.email ??= '';
  return {
    ...user,
    details,
    enable: Number(params.enable ?? user.enable),
    expire: Number(params.expire ?? user.expire),
    groups: [...new Set([...kept, ...groups])],
  };
}

function withPassword(user: User, secret: string): User {
  const [name] = user.userid.split('@');
  // A user of the pam realm is a Linux account, and the node has only root.
  if (realmOf(user.userid) === 'pam' && user.userid !== ROOT)
    fail(`change password failed: user '${name}' does not exist`);
  return { ...user, passwordHash: hashPassword(secret) };
}

export const newUser = (userid: string): User => ({
  userid,
  enable: 1,
  expire: 0,
  details: {},
  groups: [],
  tokens: {},
});

export const userRoutes = [
  route('GET /access/users', { params: { enabled: flag, full: flag } }, ({ world, caller, params }) =>
    world.users
      .values()
      .filter(({ userid }) => userid === caller.user || mayOnUser(world, caller, userid, ['User.Modify', 'Sys.Audit']))
      .filter(({ enable }) => params.enabled === undefined || Number(params.enabled) === enable)
      .sort((a, b) => a.userid.localeCompare(b.userid))
      .map((user) => ({
        userid: user.userid,
        ...basics(user),
        'realm-type': REALMS.find(({ realm }) => realm === realmOf(user.userid))?.type,
        ...(params.full === '1' && { groups: user.groups.join(','), tokens: hasTokens(user) ? tokenList(user) : null }),
      })),
  ),

  route('GET /access/users/{userid}', { allow: onUser('User.Modify', 'Sys.Audit') }, ({ world, params }) => {
    const user = requireUser(world, params.userid);
    const tokens = Object.entries(user.tokens).map(([name, token]) => [name, tokenInfo(token)]);
    return { ...basics(user), groups: user.groups, tokens: hasTokens(user) ? Object.fromEntries(tokens) : null };
  }),

  route(
    'POST /access/users',
    { allow: administers, params: { userid: required(userId), password, ...settings } },
    ({ world, params }) =>
      changeAccess(world, 'create user', () => {
        if (world.users.has(params.userid)) fail(`user '${params.userid}' already exists`);
        const user = edited(world, newUser(params.userid), params);
        world.users.set(user.userid, params.password === undefined ? user : withPassword(user, params.password));
      }),
  ),

  route(
    'PUT /access/users/{userid}',
    { allow: onUser('User.Modify'), params: { append: { ...flag, requires: 'groups' }, ...settings } },
    ({ world, params }) =>
      changeAccess(world, 'update user', () =>
        world.users.set(params.userid, edited(world, requireUser(world, params.userid), params)),
      ),
  ),

  route('DELETE /access/users/{userid}', { allow: administers }, ({ world, params: { userid } }) =>
    changeAccess(world, 'delete user', () => {
      // Proxmox puts root@pam back whenever it reads the file.
      if (userid !== ROOT) world.users.delete(userid);
      world.revoke(({ type, ugid }) => type !== 'group' && (ugid === userid || ugid.startsWith(`${userid}!`)));
    }),
  ),

  route(
    'PUT /access/password',
    {
      ticketOnly: true,
      allow: either(isSelf, administers),
      params: { userid: required(userId), password: required(password), 'confirmation-password': text },
    },
    ({ world, caller, params }) => {
      const user = requireUser(world, params.userid);
      if (!caller.isRoot) {
        if (user.userid === ROOT) forbid();
        const own =
          params['confirmation-password'] ??
          badParameters({ 'confirmation-password': 'password is required to modify user' });
        if (requireUser(world, caller.user).passwordHash !== hashPassword(own)) fail('invalid credentials');
      }
      world.users.set(user.userid, withPassword(user, params.password));
    },
  ),
];
