import { randomUUID } from 'node:crypto';
import { badParameters, fail } from '../api/errors.ts';
import { flag, integer, listOf, since9, splitList, text } from '../api/fields.ts';
import { either, route, unordered } from '../api/route.ts';
import type { Token, World } from '../world.ts';
import { changeAccess } from './change.ts';
import { isSelf, onUser, requireUser, tokenInfo, tokenList } from './users.ts';

const allow = either(isSelf, onUser('User.Modify'));
const settings = { comment: text, expire: integer(0), privsep: flag };

export function requireToken(world: World, userid: string, name: string): Token {
  const { tokens } = requireUser(world, userid);
  return (Object.hasOwn(tokens, name) && tokens[name]) || fail(`no such token '${name}' for user '${userid}'`);
}

function store(world: World, userid: string, name: string, token: Token | undefined): void {
  const user = requireUser(world, userid);
  if (token) user.tokens[name] = token;
  else delete user.tokens[name];
  world.users.set(userid, user);
}

export const tokenRoutes = [
  route('GET /access/users/{userid}/token', { allow }, ({ world, params }) =>
    unordered(tokenList(requireUser(world, params.userid))),
  ),

  route('GET /access/users/{userid}/token/{tokenid}', { allow }, ({ world, params }) =>
    tokenInfo(requireToken(world, params.userid, params.tokenid)),
  ),

  route('POST /access/users/{userid}/token/{tokenid}', { allow, params: settings }, ({ world, params }) => {
    const { userid, tokenid, comment, expire, privsep } = params;
    const user = requireUser(world, userid);
    return changeAccess(world, 'generating token', () => {
      if (Object.hasOwn(user.tokens, tokenid)) badParameters({ tokenid: 'Token already exists.' });
      const secret = randomUUID();
      const token = {
        secret,
        comment: comment || undefined,
        expire: Number(expire ?? 0),
        privsep: Number(privsep ?? 1),
      };
      store(world, userid, tokenid, token);
      // What was sent comes back as text.
      return {
        'full-tokenid': `${userid}!${tokenid}`,
        value: secret,
        info: { privsep: privsep ?? 1, comment, expire },
      };
    });
  }),

  route(
    'PUT /access/users/{userid}/token/{tokenid}',
    { allow, params: { ...settings, regenerate: since9(flag), delete: since9(listOf(text)) } },
    ({ world, params }) => {
      const { userid, tokenid } = params;
      const old = requireToken(world, userid, tokenid);
      const regenerate = params.regenerate === '1';
      const token: Token = {
        secret: regenerate ? randomUUID() : old.secret,
        comment: splitList(params.delete).includes('comment')
          ? undefined
          : (params.comment ?? old.comment) || undefined,
        expire: Number(params.expire ?? old.expire),
        privsep: Number(params.privsep ?? old.privsep),
      };
      return changeAccess(world, 'updating token info', () => {
        store(world, userid, tokenid, token);
        return {
          ...tokenInfo(token),
          ...(regenerate && { 'full-tokenid': `${userid}!${tokenid}`, value: token.secret }),
        };
      });
    },
  ),

  route('DELETE /access/users/{userid}/token/{tokenid}', { allow }, ({ world, params: { userid, tokenid } }) => {
    requireToken(world, userid, tokenid);
    return changeAccess(world, 'deleting token', () => {
      store(world, userid, tokenid, undefined);
      world.revoke(({ type, ugid }) => type === 'token' && ugid === `${userid}!${tokenid}`);
    });
  }),
];
