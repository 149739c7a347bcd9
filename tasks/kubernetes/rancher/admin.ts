// Logging in as admin, and changing the password so that no interruption can lock anyone out.
import { randomBytes } from 'node:crypto';
import { type KubernetesReader, readSecret } from '../../../lib/clients/kubernetes/index.ts';
import { RancherError, type RancherWriter } from '../../../lib/clients/rancher/index.ts';
import { IchorError, NotYet, type WriteContext } from '../../../lib/sdk/index.ts';
import type { Params } from './params.ts';
import { ADMIN_FILE, type StoredAdmin, storeAdmin } from './stored.ts';

export interface Account {
  firstLogin: boolean;
  stored: StoredAdmin | undefined;
}

export interface Session {
  token: string;
  password: string;
}

/** Rancher answers a little before it has made its admin. */
const ADMIN_PATIENCE_SECONDS = 120;

async function tryPasswords(rancher: RancherWriter, passwords: (string | undefined)[]): Promise<Session | undefined> {
  for (const password of new Set(passwords.filter((each) => each !== undefined))) {
    const token = await rancher.logIn(password);
    if (token) return { token, password };
  }
  return undefined;
}

/** Gives undefined if no password that is known works. */
export function logIn(
  rancher: RancherWriter,
  api: KubernetesReader,
  params: Params,
  { firstLogin, stored }: Account,
): Promise<Session | undefined> {
  const known = [params.admin_password, stored?.password, stored?.previous_password];
  if (!firstLogin) return tryPasswords(rancher, known);
  const attempt = async (): Promise<Session> => {
    const bootstrap =
      params.bootstrap_password ?? (await readSecret(api, params.namespace, 'bootstrap-secret', 'bootstrapPassword'));
    if (bootstrap) api.ctx.redact(bootstrap);
    const session = await tryPasswords(rancher, [...known, bootstrap]);
    if (session) return session;
    throw new NotYet(
      bootstrap ? 'the bootstrap password is refused' : `${params.namespace} has no Secret bootstrap-secret`,
    );
  };
  return api.ctx.waitFor("Rancher's first login", attempt, {
    timeoutMs: Math.min(params.timeout, ADMIN_PATIENCE_SECONDS) * 1000,
    maxIntervalMs: 5000,
    hint: 'Give bootstrap_password as it was when Rancher first started. A later Helm value changes nothing.',
  });
}

export async function setPassword(
  rancher: RancherWriter,
  session: Session,
  params: Params,
  { firstLogin, stored }: Account,
  ctx: WriteContext,
): Promise<void> {
  const wanted = params.admin_password ?? stored?.password ?? randomBytes(24).toString('base64url');
  if (wanted === session.password && firstLogin) {
    throw new IchorError('the admin password is the bootstrap password, which Rancher wants changed', {
      hint: 'Give another admin_password, or none.',
    });
  }
  if (wanted !== session.password) {
    await storeAdmin(ctx, wanted, firstLogin ? undefined : session.password);
    await rancher.changePassword(session.token, session.password, wanted).catch(async (error: unknown) => {
      // Only a refusal shows that the old password still holds.
      if (error instanceof RancherError)
        await (firstLogin ? (await ctx.secrets()).moveAside(ADMIN_FILE) : storeAdmin(ctx, session.password));
      throw error;
    });
  }
  await storeAdmin(ctx, wanted);
}
