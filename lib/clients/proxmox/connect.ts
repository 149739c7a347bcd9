import { IchorError, type ReadContext, type WriteContext } from '../../sdk/index.ts';
import { ProxmoxReader, ProxmoxWriter } from './client.ts';
import { ProxmoxError } from './errors.ts';
import { httpsTransport } from './https.ts';
import { privilegesAt } from './privileges.ts';
import { type Login, readSettings, type Settings } from './settings.ts';
import { standInFor } from './stand-in.ts';
import { findStoredToken, type StoredToken } from './stored-token.ts';
import type { Transport } from './wire.ts';

/** What a run has learnt about its access. */
interface AccessState {
  /** For each stored secret that was tried, whether Proxmox takes it. Every refusal costs three seconds. */
  accepted: Map<string, Promise<boolean>>;
  /** A dry run found changes to the token's rights, which a real run would have made by now. */
  unapplied: boolean;
}

function accessState(ctx: ReadContext): Promise<AccessState> {
  return ctx.shared('proxmox access', () => ({ accepted: new Map(), unapplied: false }));
}

/** Has the rest of a dry run read as the admin, since the token is not yet what it would be. */
export async function noteUnappliedAccess(ctx: ReadContext): Promise<void> {
  (await accessState(ctx)).unapplied = true;
}

/** Has stored tokens tried again, after a change that may have revived or ended one. */
export async function noteChangedAccess(ctx: WriteContext): Promise<void> {
  (await accessState(ctx)).accepted.clear();
}

/** The first of these logins that the user gave. */
async function firstGiven(
  ctx: ReadContext,
  settings: Settings,
  order: readonly (Login['kind'] | 'ssh')[],
): Promise<Transport | undefined> {
  const login = order.map((kind) => settings[kind]).find(Boolean);
  if (typeof login === 'string') return (await import('./pvesh.ts')).pveshTransport(ctx, login);
  return login && httpsTransport(ctx, settings.endpoint, login);
}

const adminOf = (ctx: ReadContext, settings: Settings): Promise<Transport | undefined> =>
  firstGiven(ctx, settings, ['ssh', 'password', 'token']);

const givenOf = (ctx: ReadContext, settings: Settings): Promise<Transport | undefined> =>
  firstGiven(ctx, settings, ['token', 'password', 'ssh']);

async function isAccepted(pve: ProxmoxReader): Promise<boolean> {
  try {
    // Most tasks need this answer anyway.
    await privilegesAt(pve, '/');
    return true;
  } catch (error) {
    if (error instanceof ProxmoxError && error.status === 401) return false;
    throw error;
  }
}

async function workingToken(ctx: ReadContext, settings: Settings, token?: StoredToken): Promise<Transport | undefined> {
  if (!token?.secret || token.server !== settings.server) return undefined;
  const login: Login = { kind: 'token', id: token.token_id, secret: token.secret, source: 'the secrets folder' };
  const transport = await httpsTransport(ctx, settings.endpoint, login);
  const { accepted } = await accessState(ctx);
  const verdict = accepted.get(transport.key) ?? isAccepted(new ProxmoxReader(ctx, transport, settings.server));
  accepted.set(transport.key, verdict);
  verdict.catch(() => accepted.delete(transport.key));
  return (await verdict) ? transport : undefined;
}

/** Says why there is nobody to connect as. */
export async function noLogin(ctx: ReadContext): Promise<IchorError> {
  const { server } = await readSettings(ctx);
  const stored = await findStoredToken(ctx);
  const hint =
    'Set proxmox_username and proxmox_password (or PM_USER and PM_PASS), proxmox_token_id and proxmox_token_secret ' +
    '(or PM_API_TOKEN_ID and PM_API_TOKEN_SECRET), or proxmox_ssh.';
  if (!stored?.secret) return new IchorError('no Proxmox login is set', { hint });
  if (stored.server === server) {
    return new IchorError(`the stored token ${stored.token_id} is not usable, and no other login is set`, { hint });
  }
  const file = (await ctx.secrets()).location(stored.file);
  return new IchorError(`the stored token is for ${stored.server}, not ${server}, and no other login is set`, {
    hint: `If both names lead to one Proxmox cluster, change "server" in ${file}. Otherwise: ${hint}`,
  });
}

async function everyday(ctx: ReadContext, settings: Settings): Promise<Transport> {
  const foreseen = ctx.check && (await accessState(ctx)).unapplied ? await adminOf(ctx, settings) : undefined;
  if (foreseen) {
    const { runToken, server } = settings;
    return runToken === undefined ? foreseen : standInFor(runToken, new ProxmoxReader(ctx, foreseen, server), foreseen);
  }
  const stored = settings.runToken === undefined ? undefined : await findStoredToken(ctx, settings.runToken);
  const token = await workingToken(ctx, settings, stored);
  if (token) return token;
  const given = await givenOf(ctx, settings);
  if (!given) {
    // A task may come before the ensure-token that puts the stored token to use.
    const early =
      settings.runToken !== undefined ? undefined : await workingToken(ctx, settings, await findStoredToken(ctx));
    if (early) return early;
    throw await noLogin(ctx);
  }
  if (stored?.secret) ctx.warn(`The stored token ${stored.token_id} is not usable, so ${given.identity} stands in.`);
  return given;
}

/** Reads as the token that `ensure-token` has put to use, or until there is one, with the login that was given. */
export async function proxmoxReader(ctx: ReadContext): Promise<ProxmoxReader> {
  const settings = await readSettings(ctx);
  return new ProxmoxReader(ctx, await everyday(ctx, settings), settings.server);
}

export async function proxmoxWriter(ctx: WriteContext): Promise<ProxmoxWriter> {
  const settings = await readSettings(ctx);
  return new ProxmoxWriter(ctx, await everyday(ctx, settings), settings.server);
}

async function readerAs(ctx: ReadContext, connect: typeof adminOf): Promise<ProxmoxReader | undefined> {
  const settings = await readSettings(ctx);
  const transport = await connect(ctx, settings);
  return transport && new ProxmoxReader(ctx, transport, settings.server);
}

/** Reads with the strongest login that was given, if any was. */
export function adminReader(ctx: ReadContext): Promise<ProxmoxReader | undefined> {
  return readerAs(ctx, adminOf);
}

/** Reads with the login that does the everyday work while no token is stored. */
export function givenReader(ctx: ReadContext): Promise<ProxmoxReader | undefined> {
  return readerAs(ctx, givenOf);
}

export async function adminWriter(ctx: WriteContext): Promise<ProxmoxWriter | undefined> {
  const settings = await readSettings(ctx);
  const transport = await adminOf(ctx, settings);
  return transport && new ProxmoxWriter(ctx, transport, settings.server);
}

/** Reads as a stored token, if it is for this server and the server takes it. */
export function tokenReader(ctx: ReadContext, token?: StoredToken): Promise<ProxmoxReader | undefined> {
  return readerAs(ctx, (_ctx, settings) => workingToken(ctx, settings, token));
}
