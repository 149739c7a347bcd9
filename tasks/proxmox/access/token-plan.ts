import type { Change } from '../../../lib/sdk/index.ts';
import { parseComment, planAdoption } from '../../../lib/sdk/index.ts';
import {
  deletion,
  findGrant,
  type Grant,
  grantResource,
  planFields,
  planGrant,
  ROOT,
  type Token,
  tokenResource,
  userResource,
} from './objects.ts';
import { TOKEN_HOLDER, type TokenState, type WantedToken } from './token-state.ts';
import { idsOf, tokenId } from './users.ts';

export const resourceOf = ({ user, name }: WantedToken): string => tokenResource(tokenId(user, name));

export function isSeparated(wanted: WantedToken, token: Token | undefined): boolean {
  return wanted.privsep ?? token?.privsep ?? true;
}

/** A token with privilege separation has only what both it and its user are granted. */
export function wantedGrants(wanted: WantedToken, token: Token | undefined): Grant[] {
  const { user, name, role: roleid, path } = wanted;
  if (roleid === undefined) return [];
  const grant = { path, roleid, propagate: true };
  const grants: Grant[] = user === ROOT ? [] : [{ ...grant, type: 'user', ugid: user }];
  if (isSeparated(wanted, token)) grants.push({ ...grant, type: 'token', ugid: tokenId(user, name) });
  return grants;
}

function planOwner(wanted: WantedToken, { mark, stored, secret }: TokenState, token: Token): Change[] {
  const changes = planAdoption(resourceOf(wanted), parseComment(token.comment), mark);
  // Holding its secret shows that we made it, whatever has become of its comment.
  return stored && secret === 'usable' ? changes.map((change) => ({ ...change, risk: 'safe' })) : changes;
}

function planSecret(resource: string, { secret, stored, server, location }: TokenState): Change[] {
  const renewal = { action: 'update', resource, field: 'secret', to: 'a new one' } as const;
  if (secret === 'interrupted') return [{ ...renewal, risk: 'safe', note: 'an earlier run ended before storing it' }];
  if (secret !== 'lacking') return [];
  let why = `${location} does not have it`;
  if (stored?.secret) why = `Proxmox refuses the one in ${location}`;
  if (stored && stored.server !== server) why = `the one in ${location} is for the server ${stored.server}`;
  return [{ ...renewal, risk: 'destroy', note: `${why}; whatever uses the old one will be locked out` }];
}

export function planToken(wanted: WantedToken, state: TokenState): Change[] {
  if (!state.seen) return [];
  const { user, token, grants } = state.seen;
  const { privsep, expire, comment } = wanted;
  const resource = resourceOf(wanted);
  const fields = { privsep, expire, comment };
  const ofToken = token
    ? [
        ...planOwner(wanted, state, token),
        ...planFields(resource, fields, { ...token, comment: parseComment(token.comment).text }),
        ...planSecret(resource, state),
      ]
    : planFields(resource, fields);
  return [
    ...planFields<{ enable?: boolean }>(userResource(wanted.user), { enable: user && true }, user),
    ...ofToken,
    ...wantedGrants(wanted, token).flatMap((grant) => planGrant(grant, grants)),
  ];
}

/** The user's grant, unless a token that stays draws on it. */
function unusedUserGrants(wanted: WantedToken, seen: NonNullable<TokenState['seen']>, staying: Token[]): Grant[] {
  const { user, token, grants } = seen;
  const grant = wantedGrants(wanted, token).find(({ type }) => type === 'user');
  if (!user || !grant || !findGrant(grants, grant) || staying.some(({ privsep }) => !privsep)) return [];
  const stayingIds = idsOf(user, staying);
  const isNested = (a: string, b: string): boolean => a === '/' || `${b}/`.startsWith(`${a}/`);
  const drawsOnIt = ({ ugid, path, roleid }: Grant): boolean =>
    stayingIds.includes(ugid) &&
    (isNested(path, grant.path) || isNested(grant.path, path)) &&
    (roleid === grant.roleid || !findGrant(grants, { ...grant, path, roleid }));
  return grants.some(drawsOnIt) ? [] : [grant];
}

/** `leaving` has the tokens that destroy removes before this one. */
export function planTokenRemoval(wanted: WantedToken, state: TokenState, leaving: ReadonlySet<string>): Change[] {
  const { seen, mark, stored, secret } = state;
  if (!seen?.user) return [];
  const { user, token } = seen;
  const isOurs = token && (parseComment(token.comment).mark === mark || (stored && secret === 'usable'));
  if (token && !isOurs && wanted.state === 'present') return [];
  const changes = token ? [...(isOurs ? [] : planOwner(wanted, state, token)), deletion(resourceOf(wanted))] : [];

  // Any other user may be a person, who keeps the account and its grants.
  if (user.comment !== TOKEN_HOLDER) return changes;
  const staying = user.tokens.filter(
    (other) => other !== token && !leaving.has(tokenResource(tokenId(user.userid, other.tokenid))),
  );
  if (staying.length === 0) return [...changes, deletion(userResource(user.userid))];
  return [...changes, ...unusedUserGrants(wanted, seen, staying).map((grant) => deletion(grantResource(grant)))];
}
