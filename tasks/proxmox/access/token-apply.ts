import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import {
  apiPath,
  forgetToken,
  type Params,
  type ProxmoxWriter,
  storeToken,
} from '../../../lib/clients/proxmox/index.ts';
import { type Change, formatComment, IchorError, parseComment, type Work } from '../../../lib/sdk/index.ts';
import { findGrant, grantResource, userResource, writeGrant } from './objects.ts';
import { isSeparated, resourceOf, wantedGrants } from './token-plan.ts';
import { TOKEN_HOLDER, type TokenState, type WantedToken } from './token-state.ts';
import { tokenId } from './users.ts';

const issued = z.object({ value: z.string().min(1) });

const userPath = ({ user }: WantedToken): string => apiPath`/access/users/${user}`;
const tokenPath = ({ user, name }: WantedToken): string => apiPath`/access/users/${user}/token/${name}`;

function touches(changes: readonly Change[], resource: string): boolean {
  return changes.some((change) => change.resource === resource);
}

function tokenParams(wanted: WantedToken, { mark, seen }: TokenState, newSerial?: string): Params {
  const token = seen?.token;
  const { text, serial } = parseComment(token?.comment ?? '');
  return {
    privsep: isSeparated(wanted, token),
    expire: wanted.expire ?? token?.expire,
    comment: formatComment({ text: wanted.comment ?? text, mark, serial: newSerial ?? serial }),
  };
}

/**
 * Proxmox shows a secret only once. So a serial is stored first and goes into the token's comment: if this run ends
 * before the secret is stored, the next can tell that the token is one that nobody has the secret of.
 */
async function issue(wanted: WantedToken, state: TokenState, admin: ProxmoxWriter): Promise<void> {
  const { ctx } = admin;
  const id = tokenId(wanted.user, wanted.name);
  const serial = randomBytes(4).toString('hex');
  const record = { version: 1, server: state.server, token_id: id, serial } as const;
  // Taking the folder can fail, and must do so before the old token is gone.
  await ctx.secrets();
  if (state.seen?.token) await admin.write('DELETE', tokenPath(wanted));
  await storeToken(ctx, record, wanted.use);
  const reply = issued.safeParse(await admin.write('POST', tokenPath(wanted), tokenParams(wanted, state, serial)));
  if (!reply.success) throw new IchorError(`Proxmox gave no secret for token ${id}`, { hint: 'Run again.' });
  ctx.redact(reply.data.value);
  await storeToken(ctx, { ...record, secret: reply.data.value }, wanted.use);
}

export async function applyToken(wanted: WantedToken, work: Work<TokenState>, admin: ProxmoxWriter): Promise<void> {
  const { actual: state, changes } = work;
  const { user, token, grants = [] } = state.seen ?? {};
  if (!user) await admin.write('POST', '/access/users', { userid: wanted.user, comment: TOKEN_HOLDER });
  else if (touches(changes, userResource(wanted.user))) await admin.write('PUT', userPath(wanted), { enable: true });

  const renews = changes.some(({ field }) => field === 'secret');
  if (!token || renews) await issue(wanted, state, admin);
  else if (touches(changes, resourceOf(wanted)))
    await admin.write('PUT', tokenPath(wanted), tokenParams(wanted, state));

  const planned = wantedGrants(wanted, token).filter((grant) => touches(changes, grantResource(grant)));
  // Deleting the old token took all its grants with it.
  const dropped = renews ? grants.filter(({ ugid }) => ugid === tokenId(wanted.user, wanted.name)) : [];
  for (const grant of [...planned, ...dropped.filter((one) => !findGrant(planned, one))]) {
    await writeGrant(admin, grant, 'give');
  }
}

export async function removeToken(wanted: WantedToken, work: Work<TokenState>, admin: ProxmoxWriter): Promise<void> {
  const { actual: state, changes } = work;
  const deletions = changes.filter(({ action }) => action === 'delete');
  await admin.ctx.secrets();
  if (touches(deletions, resourceOf(wanted))) await admin.write('DELETE', tokenPath(wanted));
  if (state.stored?.server === state.server) await forgetToken(admin.ctx, tokenId(wanted.user, wanted.name));
  if (touches(deletions, userResource(wanted.user))) await admin.write('DELETE', userPath(wanted));
  for (const grant of state.seen?.grants ?? []) {
    if (touches(deletions, grantResource(grant))) await writeGrant(admin, grant, 'take');
  }
}
