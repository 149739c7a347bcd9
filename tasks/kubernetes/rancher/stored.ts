import * as z from 'zod';
import { ADMIN } from '../../../lib/clients/rancher/index.ts';
import { IchorError, type ReadContext, type WriteContext } from '../../../lib/sdk/index.ts';

export const ADMIN_FILE = 'rancher-admin.json';
const TOKEN_FILE = 'rancher-token.json';

const adminSchema = z.object({
  version: z.literal(1),
  password: z.string(),
  /** Set from just before a change of password until Rancher has confirmed it. Either may be the one that works. */
  previous_password: z.string().optional(),
});
export type StoredAdmin = z.output<typeof adminSchema>;

const tokenSchema = z.object({ version: z.literal(1), token: z.string() });

async function read<T>(ctx: ReadContext, file: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const secrets = await ctx.secrets();
  const text = await secrets.read(file);
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    throw new IchorError(`${secrets.location(file)} is damaged, or was written by a newer ichor`, {
      hint: 'Restore it from a backup or from aside/, or move it away.',
    });
  }
}

async function write(ctx: WriteContext, file: string, content: object): Promise<void> {
  await (await ctx.secrets()).write(file, `${JSON.stringify({ version: 1, ...content }, undefined, 2)}\n`);
}

export async function storedAdmin(ctx: ReadContext): Promise<StoredAdmin | undefined> {
  const admin = await read(ctx, ADMIN_FILE, adminSchema);
  for (const password of [admin?.password, admin?.previous_password]) if (password) ctx.redact(password);
  return admin;
}

export async function storedToken(ctx: ReadContext): Promise<string | undefined> {
  return (await read(ctx, TOKEN_FILE, tokenSchema))?.token;
}

export function storeAdmin(ctx: WriteContext, password: string, previous?: string): Promise<void> {
  return write(ctx, ADMIN_FILE, { username: ADMIN, password, previous_password: previous });
}

export function storeToken(ctx: WriteContext, token: string): Promise<void> {
  return write(ctx, TOKEN_FILE, { token });
}
