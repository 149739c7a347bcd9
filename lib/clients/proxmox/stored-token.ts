import * as z from 'zod';
import { IchorError, type ReadContext, type SecretsReader, type WriteContext } from '../../sdk/index.ts';

/** Holds the token that runs use. Any other token has a file named after it. */
const RUN_TOKEN_FILE = 'proxmox-token.json';

const storedToken = z.object({
  version: z.literal(1),
  /** The secret is sent to this host alone. */
  server: z.string(),
  token_id: z.string(),
  /** Also in the token's comment, which shows that the token on the server is the one that this file is about. */
  serial: z.string().optional(),
  /** Unset from just before the token is made until its secret has come. */
  secret: z.string().optional(),
});

export type StoredToken = z.output<typeof storedToken>;
export type FoundToken = StoredToken & { file: string };

function ownFile(tokenId: string): string {
  return `proxmox-token-${tokenId.replace(/[^\w.-]/g, '_')}.json`;
}

async function readFile(ctx: ReadContext, secrets: SecretsReader, file: string): Promise<FoundToken | undefined> {
  const text = await ctx.cached(`secret ${secrets.location(file)}`, () => secrets.read(file));
  if (text === undefined) return undefined;
  try {
    const token = storedToken.parse(JSON.parse(text));
    if (token.secret) ctx.redact(token.secret);
    return { ...token, file };
  } catch {
    throw new IchorError(`${secrets.location(file)} is damaged, or was written by a newer ichor`, {
      hint: 'Restore it, or move it away and run with an admin login and --allow destroy to get a new token.',
    });
  }
}

/** What the cluster's secrets folder holds for this token, or without an id, for the token that runs use. */
export async function findStoredToken(ctx: ReadContext, tokenId?: string): Promise<FoundToken | undefined> {
  if ((await ctx.vars.get('cluster_name')) === undefined) return undefined;
  const secrets = await ctx.secrets();
  const runToken = await readFile(ctx, secrets, RUN_TOKEN_FILE);
  if (tokenId === undefined || runToken?.token_id === tokenId) return runToken;
  const other = await readFile(ctx, secrets, ownFile(tokenId));
  return other?.token_id === tokenId ? other : undefined;
}

export function tokenFileName(tokenId: string, forRuns: boolean): string {
  return forRuns ? RUN_TOKEN_FILE : ownFile(tokenId);
}

export async function storeToken(ctx: WriteContext, token: StoredToken, forRuns: boolean): Promise<void> {
  const secrets = await ctx.secrets();
  const write = (file: string, content: StoredToken): Promise<void> =>
    secrets.write(file, `${JSON.stringify(storedToken.parse(content), undefined, 2)}\n`);
  const runToken = await readFile(ctx, secrets, RUN_TOKEN_FILE);
  if (forRuns && runToken && runToken.token_id !== token.token_id) await write(ownFile(runToken.token_id), runToken);
  await write(tokenFileName(token.token_id, forRuns || runToken?.token_id === token.token_id), token);
}

/** Moves aside whatever is stored for a token that no longer exists. */
export async function forgetToken(ctx: WriteContext, tokenId: string): Promise<void> {
  const secrets = await ctx.secrets();
  for (const file of [RUN_TOKEN_FILE, ownFile(tokenId)]) {
    if ((await readFile(ctx, secrets, file))?.token_id === tokenId) await secrets.moveAside(file);
  }
}
