import {
  adminReader,
  type FoundToken,
  findStoredToken,
  missingPrivileges,
  type ProxmoxReader,
  readSettings,
  requireHttps,
  tokenFileName,
  tokenReader,
} from '../../../lib/clients/proxmox/index.ts';
import { IchorError, parseComment, type ReadContext } from '../../../lib/sdk/index.ts';
import { auditor, findAuditor } from './logins.ts';
import { type Grant, listGrants, listRoles, listUsers, type Token, type User } from './objects.ts';
import { hasExpired } from './params.ts';
import { requireRole } from './sharing.ts';
import { grantsOf, tokenId } from './users.ts';

/** The comment of a user that `ensure-token` made. It names no cluster, since clusters share the user. */
export const TOKEN_HOLDER = 'Holds API tokens for ichor';

export interface WantedToken {
  user: string;
  name: string;
  role?: string;
  path: string;
  use: boolean;
  privsep?: boolean;
  expire?: number;
  comment?: string;
  state: 'present' | 'absent';
}

/**
 * - `usable`: it is stored or is the run's own login, and Proxmox takes it.
 * - `untested`: it is stored, but Proxmox would refuse any secret until the token or its user is revived.
 * - `interrupted`: the run that made the token ended before the secret was stored, so nobody has it.
 * - `lacking`: somebody else may have it.
 */
type SecretStatus = 'usable' | 'untested' | 'interrupted' | 'lacking';

export interface TokenState {
  mark: string;
  server: string;
  /** Where the secret is kept, or will be. */
  location: string;
  stored?: FoundToken;
  secret: SecretStatus;
  /** Unset if no login may see users, and the token itself has shown that it works and has its role. */
  seen?: { user?: User; token?: Token; grants: Grant[] };
}

async function hasRole(pve: ProxmoxReader, { role, path }: WantedToken): Promise<boolean> {
  if (role === undefined) return true;
  const privileges = (await listRoles(pve)).find(({ roleid }) => roleid === role)?.privs;
  return privileges !== undefined && (await missingPrivileges(pve, path, privileges)).length === 0;
}

/** Somebody chose to end these, so they are revived only where the playbook says how. */
function refuseEnded(wanted: WantedToken, user: User | undefined, token: Token | undefined): void {
  if (user && (hasExpired(user.expire) || (!user.enable && user.comment !== TOKEN_HOLDER))) {
    throw new IchorError(`user ${user.userid} is ${user.enable ? 'expired' : 'disabled'}, and so are its tokens`, {
      hint: 'Revive it first, with ensure-user and "enable: true" or "expire: never".',
    });
  }
  if (!hasExpired(wanted.expire ?? token?.expire ?? 0)) return;
  throw new IchorError(`the expiry date of token ${tokenId(wanted.user, wanted.name)} has passed`, {
    hint: 'Give ensure-token a later "expire", or "expire: never".',
  });
}

async function secretStatus(ctx: ReadContext, state: TokenState, user: User, token: Token): Promise<SecretStatus> {
  const stored = state.stored?.server === state.server ? state.stored : undefined;
  if (stored?.secret && (!user.enable || hasExpired(token.expire))) return 'untested';
  if (await tokenReader(ctx, stored)) return 'usable';
  if ((await adminReader(ctx))?.identity === tokenId(user.userid, token.tokenid)) return 'usable';
  const isOurAttempt = stored?.serial !== undefined && stored.serial === parseComment(token.comment).serial;
  return isOurAttempt && !stored.secret ? 'interrupted' : 'lacking';
}

export async function observeToken(wanted: WantedToken, ctx: ReadContext): Promise<TokenState> {
  const id = tokenId(wanted.user, wanted.name);
  const { mark } = await ctx.cluster();
  const { server, endpoint, ssh } = await readSettings(ctx);
  const stored = await findStoredToken(ctx, id);
  const location = (await ctx.secrets()).location(stored?.file ?? tokenFileName(id, wanted.use));
  const state: TokenState = { mark, server, location, stored, secret: 'lacking' };

  if (!ctx.removing && !(await findAuditor(ctx))) {
    const itself = await tokenReader(ctx, stored);
    if (itself && (await hasRole(itself, wanted))) return { ...state, secret: 'usable' };
  }
  const pve = await auditor(ctx);
  const [users, grants] = await Promise.all([listUsers(pve), listGrants(pve)]);
  const user = users.find(({ userid }) => userid === wanted.user);
  const token = user?.tokens.find(({ tokenid }) => tokenid === wanted.name);
  if (!ctx.removing) {
    refuseEnded(wanted, user, token);
    if (wanted.role !== undefined) await requireRole(pve, wanted.role);
    // So far only SSH may have been tried, and the secret is about to be bound to this address.
    if (ssh !== undefined && !stored?.secret) await requireHttps(ctx, endpoint);
  }
  const secret = user && token ? await secretStatus(ctx, state, user, token) : 'lacking';
  return { ...state, secret, seen: { user, token, grants: grantsOf(grants, wanted.user) } };
}
