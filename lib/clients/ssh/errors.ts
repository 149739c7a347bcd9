import { recogniseAcrossCopies } from '../../common/errors.ts';
import { IchorError } from '../../sdk/index.ts';

// A host that does not answer is a NotYet.

/** The server took none of our keys or passwords. A machine on its first boot may still be installing them. */
export class LoginRefused extends IchorError {}

/** The server is not the one that known_hosts describes. Nothing was sent to it. */
export class HostKeyRefused extends IchorError {}

/** The connection broke while a command ran, so nobody knows how far it came. */
export class ConnectionLost extends IchorError {}

// A connection that a user's task opened, with its own copy of this code, serves the shipped tasks too.
recogniseAcrossCopies(LoginRefused, 'login-refused');
recogniseAcrossCopies(HostKeyRefused, 'host-key-refused');
recogniseAcrossCopies(ConnectionLost, 'connection-lost');

/** The server's reason for refusing a channel. A broken connection gives none. */
export function refusalCode(error: unknown): number | undefined {
  return error instanceof Error && 'reason' in error && typeof error.reason === 'number' ? error.reason : undefined;
}
