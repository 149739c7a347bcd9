// One HTTP/2 connection to a node's API.
import { type ClientHttp2Session, connect as connectHttp2, constants, type IncomingHttpHeaders } from 'node:http2';
import { isIP } from 'node:net';
import { unescape as unescapeText } from 'node:querystring';
import { connect as connectTls, type SecureContext, type TLSSocket } from 'node:tls';
import { errorCode, messageOf } from '../../../common/errors.ts';
import { type Dial, hostAndPort, openSocket, TransportError } from '../../http/index.ts';
import { type Failure, failureIn, TalosError } from '../errors.ts';

/** As long as talosctl waits. */
const CONNECT_MS = 20_000;
/** A zero byte, and the message's length. */
const HEADER_BYTES = 5;
const MAX_MESSAGE_BYTES = 32 << 20;
const CUT_OFF_CODES = ['1', '4', '14'];

/** What the node may have against our certificate. With TLS 1.3 it says so only after the handshake. */
const ALERTS: [RegExp, Failure][] = [
  [/CERTIFICATE_REQUIRED/, 'certificate-required'],
  [/CERTIFICATE_EXPIRED/, 'certificate-dates'],
  [/UNKNOWN_CA/, 'untrusted'],
];

function lost(what: string, error: unknown): TalosError {
  const code = errorCode(error) ?? '';
  const failure = ALERTS.find(([pattern]) => pattern.test(code))?.[1] ?? 'dropped';
  if (code.startsWith('ERR_SSL_'))
    return new TalosError(what, failure, code.slice(8).toLowerCase().replaceAll('_', ' '));
  return new TalosError(what, failure, error === undefined ? 'the connection was closed' : messageOf(error));
}

function refusalOf(what: string, socket: TLSSocket, host: string): TalosError | undefined {
  const certificate = socket.getPeerX509Certificate();
  const problem = String(socket.authorizationError);
  if (certificate && problem === 'CERT_NOT_YET_VALID') {
    const validFrom = new Date(certificate.validFrom);
    return new TalosError(what, 'certificate-dates', 'its certificate is not valid yet', validFrom);
  }
  if (problem === 'CERT_HAS_EXPIRED') return new TalosError(what, 'certificate-dates', 'its certificate has expired');
  if (!certificate || !socket.authorized) {
    return new TalosError(what, 'untrusted', 'its certificate is signed by an unknown authority');
  }
  if (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: 'never' })) return undefined;
  return new TalosError(
    what,
    'certificate-name',
    `its certificate is valid for ${certificate.subjectAltName}, not ${host}`,
  );
}

export interface Security {
  context: SecureContext;
  /** False for the maintenance API, whose certificate nobody has signed. */
  verifies: boolean;
}

async function secureSocket(what: string, dial: Dial, { context, verifies }: Security): Promise<TLSSocket> {
  const { host, signal } = dial;
  const socket = await openSocket({ ...dial, timeoutMs: CONNECT_MS }).catch((error: unknown) => {
    throw error instanceof TransportError ? new TalosError(what, 'unreachable', error.message) : error;
  });
  return new Promise((resolve, reject) => {
    // The verdict is ours, so that a refusal can say which kind it is.
    const tls = connectTls({
      ...{ socket, secureContext: context, ALPNProtocols: ['h2'], servername: isIP(host) ? undefined : host },
      rejectUnauthorized: false,
      checkServerIdentity: () => undefined,
    });
    const settle = (refusal: unknown): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
      tls.off('close', onLoss).off('error', onLoss);
      if (refusal) {
        tls.on('error', () => {}).destroy();
        reject(refusal);
      } else resolve(tls);
    };
    const timer = setTimeout(
      () => settle(new TalosError(what, 'unreachable', 'it does not finish the handshake')),
      CONNECT_MS,
    );
    const onAbort = (): void => settle(signal?.reason);
    const onLoss = (error: unknown): void => settle(lost(what, error instanceof Error ? error : undefined));
    signal?.addEventListener('abort', onAbort);
    tls.once('error', onLoss).once('close', onLoss);
    tls.once('secureConnect', () => settle(verifies && refusalOf(what, tls, host)));
  });
}

export interface Call {
  /** For errors. */
  what: string;
  path: string;
  request: Uint8Array;
  /** The node that the call is passed on to. */
  node: string | undefined;
  timeoutMs: number;
  signal: AbortSignal;
  /** Ends the call at the first message that it is true of. */
  isLast?(message: Uint8Array): boolean;
}

function statusError(what: string, headers: IncomingHttpHeaders): TalosError | undefined {
  const code = String(headers['grpc-status']);
  if (code === '0') return undefined;
  const reason = unescapeText(String(headers['grpc-message'] ?? `gRPC status ${code}`));
  return new TalosError(what, failureIn(reason) ?? (CUT_OFF_CODES.includes(code) ? 'unreachable' : 'refused'), reason);
}

export class Connection {
  #error: unknown;
  usedAt = performance.now();

  private constructor(private readonly session: ClientHttp2Session) {
    session.on('error', (error) => {
      this.#error = error;
    });
  }

  static async open(dial: Dial, security: Security): Promise<Connection> {
    const socket = await secureSocket(`connecting to ${dial.host}`, dial, security);
    const authority = `https://${hostAndPort(dial.host, dial.port)}`;
    return new Connection(connectHttp2(authority, { createConnection: () => socket }));
  }

  get isOpen(): boolean {
    return !this.session.closed && !this.session.destroyed;
  }

  /** Calls that are under way go on. */
  close(): void {
    this.session.close();
  }

  onClose(listener: () => void): void {
    this.session.once('close', listener);
  }

  destroy(): void {
    this.session.destroy();
  }

  /** Gives the messages of the reply. */
  call({ what, path, request, node, timeoutMs, signal, isLast }: Call): Promise<Uint8Array[]> {
    this.usedAt = performance.now();
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (!this.isOpen) throw lost(what, this.#error);
      const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc', te: 'trailers' };
      const stream = this.session.request({ ...headers, ...(node && { node }) });
      const messages: Uint8Array[] = [];
      let [unread, status]: [Buffer, IncomingHttpHeaders | undefined] = [Buffer.alloc(0), undefined];
      let streamError: unknown;
      const settle = (error?: unknown): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', onAbort);
        if (!stream.closed) stream.close(constants.NGHTTP2_CANCEL);
        if (error) reject(error);
        else resolve(messages);
      };
      const timer = setTimeout(
        () => settle(new TalosError(what, 'unreachable', `no answer within ${Math.round(timeoutMs / 1000)} s`)),
        timeoutMs,
      );
      const onAbort = (): void => settle(signal.reason);
      // A reply with no message has its status in the headers.
      const onHeaders = (given: IncomingHttpHeaders): void => {
        if ('grpc-status' in given) status = given;
      };
      const onData = (chunk: Buffer): void => {
        unread = Buffer.concat([unread, chunk]);
        while (unread.length >= HEADER_BYTES) {
          const end = HEADER_BYTES + unread.readUInt32BE(1);
          if (end > MAX_MESSAGE_BYTES) throw new TalosError(what, 'refused', 'its answer is not gRPC, or too long');
          if (unread.length < end) return;
          const message = unread.subarray(HEADER_BYTES, end);
          messages.push(message);
          unread = unread.subarray(end);
          if (isLast?.(message)) settle();
        }
      };
      signal.addEventListener('abort', onAbort);
      stream.on('response', onHeaders).on('trailers', onHeaders);
      stream.on('data', (chunk: Buffer) => {
        try {
          onData(chunk);
        } catch (error) {
          settle(error);
        }
      });
      stream.on('error', (error: Error) => {
        streamError = error.cause ?? error;
      });
      stream.once('close', () => settle(status ? statusError(what, status) : lost(what, this.#error ?? streamError)));
      const header = Buffer.alloc(HEADER_BYTES);
      header.writeUInt32BE(request.length, 1);
      stream.end(Buffer.concat([header, request]));
    });
  }
}
