import type { Duplex } from 'node:stream';
import type { Client, ServerHostKeyAlgorithm } from 'ssh2';
import { IchorError, NotYet } from '../../sdk/index.ts';
import { hostAndPort } from '../http/socket.ts';
import { credentialsFor } from './credentials.ts';
import { HostKeyRefused, LoginRefused } from './errors.ts';
import { fingerprint, type KnownKey, keyType, knownKeys } from './known-hosts.ts';
import type { Hop } from './route.ts';

export interface Login {
  client: Client;
  /** The server's key, if known_hosts had none. */
  newKey?: Buffer;
}

const ALGORITHMS: ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
];

/** An agent may wait for a touch or a fingerprint. */
const AUTHENTICATION_MS = 60_000;

/** A server has keys of several types, and must be asked for one that we can check. */
function algorithmsFor(known: readonly KnownKey[]): ServerHostKeyAlgorithm[] {
  const isKnown = (algorithm: string): boolean =>
    known.some(({ type, revoked }) => !revoked && type === (algorithm.startsWith('rsa') ? 'ssh-rsa' : algorithm));
  return [...ALGORITHMS.filter(isKnown), ...ALGORITHMS.filter((algorithm) => !isKnown(algorithm))];
}

function judgeKey(hop: Hop, known: readonly KnownKey[], key: Buffer): 'known' | 'new' | HostKeyRefused {
  const shown = `${keyType(key)} ${fingerprint(key)}`;
  const same = known.filter((entry) => entry.key === key.toString('base64'));
  const revoked = same.find((entry) => entry.revoked);
  if (revoked) {
    return new HostKeyRefused(
      `the host key of ${hop.knownAs} (${shown}) is revoked in ${revoked.file}:${revoked.line}`,
      {
        hint: 'Give the machine a new host key.',
      },
    );
  }
  if (same.length > 0) return 'known';
  const other = known.find((entry) => !entry.revoked);
  if (other) {
    return new HostKeyRefused(
      `the host key of ${hop.knownAs} has changed: it is now ${shown}, not the one in ${other.file}:${other.line}`,
      {
        hint: `Someone may be intercepting the connection. If you rebuilt the machine, run: ssh-keygen -R '${hop.knownAs}' -f '${other.file}'`,
      },
    );
  }
  if (hop.checking !== 'strict') return 'new';
  return new HostKeyRefused(`the host key of ${hop.knownAs} (${shown}) is not known, and StrictHostKeyChecking is on`, {
    hint: `Check the fingerprint and add the key to ${hop.knownHostsFiles[0]}.`,
  });
}

/** Logs in over a socket that is already open, and closes it on failure. */
export async function logIn(hop: Hop, sock: Duplex, warn: (message: string) => void): Promise<Login> {
  const { default: library } = await import('ssh2');
  const known = knownKeys(hop.knownHostsFiles, hop.knownAs);
  const { methods, notes } = credentialsFor(library, hop);
  const address = hostAndPort(hop.host, hop.port);
  const client = new library.Client();
  let newKey: Buffer | undefined;
  let refusal: IchorError | undefined;
  let greeted = false;

  const hostVerifier = (key: Buffer): boolean => {
    const verdict = judgeKey(hop, known, key);
    if (verdict === 'new') newKey = key;
    if (typeof verdict === 'string') return true;
    // As in OpenSSH, even without checking a doubtful server gets neither a password nor the agent.
    const revoked = known.some((entry) => entry.revoked && entry.key === key.toString('base64'));
    if (hop.checking === 'off' && !revoked && hop.password === undefined && !hop.forwardAgent) {
      warn(`Host key checking is off, so this is let pass: ${verdict.message}.`);
      return true;
    }
    refusal = verdict;
    return false;
  };
  const loginRefused = (): LoginRefused =>
    new LoginRefused(
      `${address} refused the login as ${hop.user}; tried ${notes.join(', ') || 'nothing: no key found'}`,
      {
        hint: 'Check the user, and name a key that it accepts (ansible_ssh_private_key_file) or add one to ssh-agent.',
      },
    );

  return new Promise((resolve, reject) => {
    const fail = (error: Error): void => {
      clearTimeout(timer);
      client.destroy();
      reject(refusal ?? error);
    };
    const noAnswer = (why: string): void => fail(new NotYet(`no SSH answer from ${address}: ${why}`));
    let timer = setTimeout(() => noAnswer(`silent for ${hop.connectTimeoutMs / 1000} s`), hop.connectTimeoutMs);
    client.once('handshake', () => {
      greeted = true;
      clearTimeout(timer);
      timer = setTimeout(() => noAnswer('the login did not finish'), AUTHENTICATION_MS);
    });
    client.once('ready', () => {
      clearTimeout(timer);
      resolve({ client, newKey });
    });
    client.on('error', ({ level, message }) => {
      // After an agent's failure the next method is tried.
      if (level === 'agent') notes.push(`(${message})`);
      else if (level === 'client-authentication' || (greeted && /authentication/i.test(message))) fail(loginRefused());
      else if (level === 'handshake') fail(new IchorError(`cannot speak SSH with ${address}: ${message}`));
      else noAnswer(message);
    });
    // A jump host passes a hang-up on as the end of its channel, which stays open.
    for (const event of ['end', 'close'] as const)
      client.once(event as 'end', () => noAnswer('the connection was closed'));
    client.connect({
      sock,
      username: hop.user,
      hostVerifier,
      algorithms: { serverHostKey: algorithmsFor(known) },
      authHandler: methods,
      ...(hop.forwardAgent && hop.agent && { agent: hop.agent, agentForward: true }),
      readyTimeout: 0,
      keepaliveInterval: hop.keepaliveMs,
      keepaliveCountMax: hop.keepaliveCount,
    });
  });
}
