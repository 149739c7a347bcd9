import { createHash } from 'node:crypto';
import type { ReadContext, WriteContext } from '../../sdk/index.ts';
import { SshConnection } from './connection.ts';
import { forgetName } from './known-hosts.ts';
import { type Hop, ownKnownHosts, routeTo, type SshDestination } from './route.ts';

export type { SshConnection } from './connection.ts';
export { ConnectionLost, HostKeyRefused, LoginRefused } from './errors.ts';
export { parseDestination, type SshDestination } from './route.ts';
export { targetDestination } from './variables.ts';

async function connectionFor(ctx: ReadContext, hop: Hop): Promise<SshConnection> {
  const via = hop.via && (await connectionFor(ctx, hop.via));
  const { warn } = ctx;
  const connection = await ctx.shared(
    `ssh ${createHash('sha256').update(JSON.stringify(hop)).digest('hex')}`,
    () => new SshConnection(hop, via, warn),
    (open) => open.close(),
  );
  if (!ctx.check) connection.allowRemembering();
  return connection;
}

/** The run's one connection to a destination. It logs in when first used, and may be kept beyond the task. */
export async function sshConnection(ctx: ReadContext, destination: SshDestination): Promise<SshConnection> {
  for (const secret of [destination.password, destination.privateKey, destination.passphrase]) {
    if (secret) ctx.redact(secret);
  }
  return connectionFor(ctx, await routeTo(ctx, destination));
}

/**
 * Forgets a machine's key in the file that `ssh_known_hosts_file` names, and gives whether there is such a file.
 * Without that variable it does nothing: the user's own known_hosts is theirs to edit.
 */
export async function forgetHostKey(ctx: WriteContext, destination: SshDestination): Promise<boolean> {
  const file = await ownKnownHosts(ctx);
  if (file !== undefined) forgetName(file, (await routeTo(ctx, destination)).knownAs);
  return file !== undefined;
}
